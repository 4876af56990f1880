// npm install && node predict.ts ../L.jpg
import { readFile } from "node:fs/promises";
import createClient from "openapi-fetch";
import type { paths } from "./schema.js";

const client = createClient<paths>({
  baseUrl: process.env.SIGNSERVE_URL ?? "http://localhost:8080",
  headers: { "X-API-Key": process.env.SIGNSERVE_KEY },
});

const { data, error } = await client.POST("/v1/models/{model}/predict", {
  params: { path: { model: "asl-alphabet" }, query: { top_k: 3 } },
  body: { image: await readFile(process.argv[2], "base64") },
});
if (error) {
  console.error(`${error.code}: ${error.detail}`);
  process.exit(1);
}
console.log(data.label ?? data.status);
