import type { ToolCallUpdate, ToolKind } from '@agentclientprotocol/sdk';
import { joinCommand } from '#protocol/commands';
import type { Action, ActionOutcome } from './hosted-agent';

/** ACP leaves a tool's `rawInput` and `rawOutput` to the agent. This reads the usual spellings. */

const KINDS: Partial<Record<ToolKind, Action['kind']>> = {
  read: 'read',
  search: 'search',
  edit: 'edit',
  delete: 'edit',
  move: 'edit',
  execute: 'command',
};

const PATH_KEY = /^(\w*path|file|source|destination|cwd|workdir|directory)$/i;
const SHELL = /^(\/usr)?(\/bin\/)?(ba|z)?sh$/;

const fieldsOf = (value: unknown): Record<string, unknown> =>
  typeof value === 'object' && value !== null ? (value as Record<string, unknown>) : {};
const isText = (value: unknown): value is string => typeof value === 'string' && value !== '';

/** Never the title, which is the model's to word. What the input sets beside the command is a part of it. */
function commandOf(input: Record<string, unknown>): string | undefined {
  const given = input.command ?? input.cmd;
  const words = [given, input.args ?? []].flat();
  if (!words.every((word) => typeof word === 'string')) return undefined;
  const [shell = '', flag = '', script] = words;
  const isWrapped = words.length === 3 && SHELL.test(shell) && /^-l?c$/.test(flag);
  const text = isWrapped
    ? script
    : isText(given)
      ? [given, joinCommand(words.slice(1))].filter(Boolean).join(' ')
      : joinCommand(words);
  const variables = Object.entries(fieldsOf(input.env)).map(([name, value]) => `${name}=${String(value)}`);
  return text && variables.length > 0 ? joinCommand(['env', ...variables, 'sh', '-c', text]) : text;
}

export function actionOf(call: ToolCallUpdate): Action {
  const input = fieldsOf(call.rawInput);
  const kind = (call.kind && KINDS[call.kind]) ?? 'other';
  const paths = [
    ...(call.locations ?? []).map(({ path }) => path),
    ...(call.content ?? []).map((each) => (each.type === 'diff' ? each.path : undefined)),
    ...Object.entries(input).map(([key, value]) => (PATH_KEY.test(key) ? value : undefined)),
  ].filter(isText);
  const text = kind === 'command' ? commandOf(input) : [input.pattern, input.query].find(isText);
  return { kind, title: call.title ?? call.name ?? call.toolCallId, paths: [...new Set(paths)], text };
}

/** A command that exits 3 is `completed` too, so its status does not give its exit code. */
export function outcomeOf({ status, rawOutput, content }: ToolCallUpdate): ActionOutcome {
  const raw = { ...fieldsOf(rawOutput), ...fieldsOf(fieldsOf(rawOutput).metadata) };
  const exitCode = [raw.exit, raw.exit_code, raw.exitCode].find(Number.isSafeInteger) as number | undefined;
  const shown = (content ?? []).flatMap((each) =>
    each.type === 'content' && each.content.type === 'text' ? [each.content.text] : [],
  );
  const output = [shown.join('\n'), rawOutput, raw.output, raw.stdout].find(isText);
  return { succeeded: status === 'completed' && !exitCode, exitCode, output };
}

/** An update carries only what changed. */
export const withUpdate = (call: ToolCallUpdate | undefined, update: ToolCallUpdate): ToolCallUpdate => ({
  ...call,
  ...Object.fromEntries(Object.entries(update).filter(([, value]) => value !== null && value !== undefined)),
  toolCallId: update.toolCallId,
});
