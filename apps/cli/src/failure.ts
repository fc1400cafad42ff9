import { CommanderError } from 'commander';
import { type ErrorBody, RemitError } from '#protocol/errors';
import { CredentialsError } from '#sdk/credentials';
import { json, printable } from './terminal';

export const EXIT = { refused: 1, badArguments: 2, unreachable: 3 } as const;

/** The command line itself is wrong, or a file that it names cannot be used. */
export class UsageError extends Error {
  override readonly name = 'UsageError';
}

function explain(error: unknown): [exitCode: number, body: ErrorBody] {
  if (error instanceof RemitError) {
    return [error.code === 'UNAVAILABLE' ? EXIT.unreachable : EXIT.refused, error.toJSON()];
  }
  const message = error instanceof Error ? error.message : String(error);
  return error instanceof UsageError || error instanceof CredentialsError || error instanceof CommanderError
    ? [EXIT.badArguments, { code: 'INVALID_REQUEST', message }]
    : [EXIT.refused, { code: 'INTERNAL', message }];
}

/** Tells people on stderr and scripts on stdout, and gives the exit code. */
export function report(error: unknown, asJson: boolean): number {
  if (error instanceof CommanderError && error.exitCode === 0) return 0;
  const [exitCode, body] = explain(error);
  if (asJson) process.stdout.write(`${json({ error: body })}\n`);
  // Commander has printed its own message.
  if (error instanceof CommanderError) return exitCode;
  const details = (body.details ?? []).filter(({ message }) => !body.message.includes(message));
  const lines = [
    `${error instanceof RemitError ? body.code : 'error'}: ${body.message}`,
    ...details.map(({ code, message }) => `  ${code}: ${message}`),
  ];
  process.stderr.write(`${printable(lines.join('\n'))}\n`);
  return exitCode;
}
