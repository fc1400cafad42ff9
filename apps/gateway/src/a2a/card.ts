import { type AgentView, VERSION } from '#protocol';
import { A2A_VERSIONS, type A2aVersion } from './versions';

const MODES = ['text/plain', 'application/json', '*/*'];
const BEARER = { scheme: 'Bearer', description: 'The token of a Remit identity.' };

/**
 * An agent's card, as JSON. Without `agent` it is the public one, made from the URL alone: it tells a
 * stranger how to log in, and not even whether there is such an agent.
 */
export function cardOf(origin: string, id: string, agent?: AgentView, version: A2aVersion = '1.0'): object {
  const url = `${origin}/agents/${id}/`;
  const description = agent?.description || `The agent ${id} on a Remit bus.`;
  const capabilities = agent?.capabilities.length ? agent.capabilities : ['tasks'];
  const card = {
    name: id,
    description,
    version: VERSION,
    supportedInterfaces: A2A_VERSIONS.map((protocolVersion) => ({
      url,
      protocolBinding: 'JSONRPC',
      protocolVersion,
    })),
    capabilities: { streaming: true, pushNotifications: false, extendedAgentCard: true },
    securitySchemes: { remit: { httpAuthSecurityScheme: BEARER } },
    securityRequirements: [{ schemes: { remit: { list: [] } } }],
    defaultInputModes: MODES,
    defaultOutputModes: MODES,
    skills: capabilities.map((name) => ({ id: name, name, description, tags: [name] })),
  };
  if (version === '1.0') return card;
  // Some clients of 1.0 name no version when they fetch a card, so this one has the fields of both.
  return {
    ...card,
    url,
    protocolVersion: '0.3.0',
    preferredTransport: 'JSONRPC',
    supportsAuthenticatedExtendedCard: true,
    securitySchemes: { remit: { type: 'http', ...BEARER, httpAuthSecurityScheme: BEARER } },
    security: [{ remit: [] }],
  };
}
