// Calls to the server. Addresses are relative, so the page works behind any prefix.

export class Refusal extends Error {
  constructor({ status, detail }) {
    super(detail);
    this.status = status;
  }
}

export class Server {
  key = "";

  async models() {
    return (await this.#call("v1/models")).models.filter((model) => model.default_version !== null);
  }

  predict(model, file, signal) {
    return this.#call(address(model, "predict"), { method: "POST", body: file, signal });
  }

  stream(model) {
    const url = new URL(address(model, "stream"), document.baseURI);
    url.protocol = url.protocol.replace("http", "ws");
    // A browser can set no header on a WebSocket, and a key in the address would reach proxies' logs.
    const encoded = btoa(this.#keyBytes()).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
    return new WebSocket(url, ["signserve.v1", ...(this.key ? [`bearer.${encoded}`] : [])]);
  }

  async #call(path, options = {}) {
    const headers = this.key ? { "X-API-Key": this.#keyBytes() } : {};
    const response = await fetch(path, { ...options, headers }).catch((error) => {
      throw error.name === "AbortError" ? error : new Error("The server cannot be reached. Check your connection.");
    });
    if (response.ok) return response.json();
    // A proxy's own errors are not JSON.
    const problem = await response.json().catch(() => ({}));
    throw new Refusal({ status: response.status, detail: problem.detail ?? `The server answered ${response.status}.` });
  }

  #keyBytes() {
    return String.fromCharCode(...new TextEncoder().encode(this.key));
  }
}

function address(model, action) {
  return `v1/models/${encodeURIComponent(model)}/${action}?landmarks=true`;
}
