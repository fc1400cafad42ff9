# What the Ingress passes to the gateway.
Exact: [/, /openapi.json]
Prefix: [/api, /a2a, /mcp, /assets, /delegations, /flows, /agents, /audit, /sign-on, /.well-known/oauth-protected-resource]
