import { existsSync } from 'node:fs';
import { Command } from 'commander';
import type { OperationName, Output, Params } from '#protocol';
import type { CallOptions } from '#protocol/calls';
import { type LiveCredentials, credentialsFromEnvironment, readCredentialsFile } from '#sdk/credentials';
import { HttpClient } from '#sdk/transport/http-client';
import { UsageError } from './failure';
import { credentialsIn, defaultLoginFile } from './login/login-file';
import { json, line, printable } from './terminal';

const ADMIN_FILE = '.remit/admin.json';
const HUMAN_FILE = '.remit/human.json';
const RETRY_MS = 3000;

/** A top-level command that talks to the bus. Its subcommands inherit `--creds` and `--json`. */
export function clientCommand(name: string, description: string): Command {
  return new Command(name)
    .description(description)
    .option('--creds <file>', 'credentials file (default: REMIT_CREDS, else REMIT_URL and REMIT_TOKEN)')
    .option('--json', 'print JSON, for scripts');
}

/** For `addHelpText('after', …)`. */
export const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((each) => `  ${each}`).join('\n')}`;

/** One run of a command: who is calling, and where the answer goes. */
export class Session {
  private http?: HttpClient;

  constructor(
    private readonly options: { creds?: string; json?: boolean },
    private readonly mayBeAdmin: boolean,
  ) {}

  get client(): HttpClient {
    return (this.http ??= new HttpClient(this.findCredentials(), { retryMs: RETRY_MS }));
  }

  get asJson(): boolean {
    return this.options.json === true;
  }

  /** The file that the credentials come from, if they come from one. */
  get credentialsFile(): string | undefined {
    const { REMIT_CREDS, REMIT_URL, REMIT_TOKEN, REMIT_TOKEN_FILE, REMIT_TASK_ID } = process.env;
    const named = this.options.creds ?? (REMIT_CREDS || undefined);
    if (named !== undefined || REMIT_TOKEN || REMIT_TOKEN_FILE) return named;
    if (this.mayBeAdmin && !REMIT_URL && existsSync(ADMIN_FILE)) return ADMIN_FILE;
    const login = defaultLoginFile();
    // An agent that a worker hosts must not act as the person whose machine it runs on.
    if (REMIT_TASK_ID || !existsSync(login)) return undefined;
    // A login to one bus must not serve a command that names another.
    return !REMIT_URL || REMIT_URL.replace(/\/+$/, '') === readCredentialsFile(login).url ? login : undefined;
  }

  call<Name extends OperationName>(
    operation: Name,
    params: Params<Name>,
    options?: CallOptions,
  ): Promise<Output<Name>> {
    return this.client.call(operation, params, options);
  }

  /** Prints `answer` under `--json`, and else the text for people. */
  show(answer: object, forPeople: () => string): void {
    process.stdout.write(`${this.asJson ? json(answer) : printable(forPeople())}\n`);
    const { next } = answer as { next?: unknown };
    if (typeof next === 'string') this.hint(`There are more: add --after ${next}`);
  }

  /** A remark for people, kept out of what a pipe reads. */
  hint(text: string): void {
    if (!this.asJson) process.stderr.write(`${line(text)}\n`);
  }

  private findCredentials(): LiveCredentials {
    const file = this.credentialsFile;
    const found = file === undefined ? credentialsFromEnvironment() : credentialsIn(file);
    if (found) return found;
    // Only at a terminal, so that a model's shell is not pointed to the credentials that sign approvals.
    if (process.stderr.isTTY && !process.env.REMIT_URL && existsSync(HUMAN_FILE)) {
      throw new UsageError(
        `No credentials. An agent passes --creds ID.creds.json, and the person who runs this bus --creds ${HUMAN_FILE}. REMIT_CREDS can name the file too.`,
      );
    }
    const hint = this.mayBeAdmin
      ? `\`remit up\` writes ${ADMIN_FILE}`
      : '`remit agent add ID` writes such a file';
    throw new UsageError(
      `No credentials. Run \`remit login\`, pass --creds FILE, or set REMIT_CREDS, or REMIT_URL and REMIT_TOKEN. ${hint}.`,
    );
  }
}

type Run<Args extends unknown[]> = (session: Session, ...args: Args) => Promise<void> | void;

const actionFor =
  (mayBeAdmin: boolean) =>
  <Args extends unknown[]>(run: Run<Args>) =>
  (...args: unknown[]): Promise<void> | void =>
    run(new Session((args.at(-1) as Command).optsWithGlobals(), mayBeAdmin), ...(args as Args));

/** Makes a commander action, whose arguments follow the session: `.action(action((session, id: string) => …))`. */
export const action = actionFor(false);

/** The same for operators' commands, the only ones that fall back to the local admin's credentials. */
export const operatorAction = actionFor(true);
