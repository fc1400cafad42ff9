import { type AgentView, VERSION } from '#protocol';

const MODES = ['text/plain', 'application/json', '*/*'];

/**
 * An agent's card, as JSON. Without `agent` it is the public one, made from the URL alone: it tells a
 * stranger how to log in, and not even whether there is such an agent.
 */
export function cardOf(origin: string, id: string, agent?: AgentView): object {
  const description = agent?.description || `The agent ${id} on a Remit bus.`;
  const capabilities = agent?.capabilities.length ? agent.capabilities : ['tasks'];
  return {
    name: id,
    description,
    version: VERSION,
    supportedInterfaces: [
      { url: `${origin}/agents/${id}/`, protocolBinding: 'JSONRPC', protocolVersion: '1.0' },
    ],
    capabilities: { streaming: true, pushNotifications: false, extendedAgentCard: true },
    securitySchemes: {
      remit: { httpAuthSecurityScheme: { scheme: 'Bearer', description: 'The token of a Remit identity.' } },
    },
    securityRequirements: [{ schemes: { remit: { list: [] } } }],
    defaultInputModes: MODES,
    defaultOutputModes: MODES,
    skills: capabilities.map((name) => ({ id: name, name, description, tags: [name] })),
  };
}
