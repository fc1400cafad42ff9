import { Agent, type AgentOptions } from './agent';
import {
  checkCredentials,
  type LiveCredentials,
  CredentialsError,
  credentialsFromEnvironment,
  followCredentials,
  followTokenFile,
} from './credentials';
import { HttpClient } from './transport/http-client';

const CONNECT_MS = 10_000;

export interface ConnectOptions extends Partial<LiveCredentials>, AgentOptions {
  /** A file that `remit agent add` wrote. */
  creds?: string;
  /** A file that holds only a token, such as a pod's service-account token. Both files are read again as they change. */
  tokenFile?: string;
  /** `privateKey` as that file spells it, so that its contents can be passed as they are. */
  private_key?: string;
}

function findCredentials(options: ConnectOptions): LiveCredentials {
  const { url, id, creds, tokenFile, private_key, privateKey = private_key } = options;
  const token = tokenFile ? followTokenFile(tokenFile) : options.token;
  // A token in the options is a whole identity, to which the environment adds nothing.
  const stored = creds ? followCredentials(creds) : token ? undefined : credentialsFromEnvironment();
  if (!stored && !token) {
    throw new CredentialsError('No credentials. Pass { url, token } or { creds: FILE }, or set REMIT_CREDS.');
  }
  return checkCredentials(
    {
      url: url ?? stored?.url,
      token: token ?? stored?.token,
      id: id ?? stored?.id,
      privateKey: privateKey ?? stored?.privateKey,
    },
    'the options of connect()',
  );
}

/** Connects as an agent. With no options it reads the file that REMIT_CREDS names, else REMIT_URL and REMIT_TOKEN. */
export async function connect(options: ConnectOptions = {}): Promise<Agent> {
  const credentials = findCredentials(options);
  const retryMs = Math.min(CONNECT_MS, options.retryMs ?? CONNECT_MS);
  const id = await new HttpClient(credentials, { retryMs }).identity();
  return new Agent({ ...credentials, id }, options).open(retryMs);
}
