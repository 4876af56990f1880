// With a validator, Swagger UI would send this server's address to its makers.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#docs", validatorUrl: null, deepLinking: true });
