import { teamOperations } from '#protocol/operations/teams';
import { isNode, LineCounter, parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { type Input, RemitError } from '#protocol';
import { agentOperations } from '#protocol/operations/agents';
import { check } from '#protocol/validation';
import { UsageError } from '../failure';
import { readBytes } from '../input';

/** The file that `remit apply` reads: YAML or JSON, with a list of `agents`, and one of `teams` for their quotas. */

export type Wanted = Input<'putAgent'>;

export interface Roster {
  agents: Wanted[];
  teams: Input<'putTeam'>[];
}

const MAX_BYTES = 8 * 1024 ** 2;
const MAX_ALIASES = 100_000;
const SHOWN_PROBLEMS = 20;
const entries = z.array(z.looseObject({})).default([]);
const outline = z.strictObject({ agents: entries, teams: entries });

async function readSource(file: string): Promise<string> {
  const bytes = await readBytes(
    file,
    MAX_BYTES,
    () => new Error(`it is over ${MAX_BYTES} bytes, so split it`),
  );
  try {
    // The parser would take a lone CR, which YAML counts as a line's end, for part of a comment.
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n');
  } catch (error) {
    throw new UsageError(`Cannot read ${file}: ${(error as Error).message}.`);
  }
}

/** Every identity and team in the file, or one error that gives the line of every problem. */
export async function readRoster(file: string): Promise<Roster> {
  const lineCounter = new LineCounter();
  const documents = parseAllDocuments(await readSource(file), {
    lineCounter,
    merge: true,
    prettyErrors: false,
  });
  const roster: Roster = { agents: [], teams: [] };
  const problems: string[] = [];
  const taken = new Set<string>();
  const note = (offset: number, problem: string): void =>
    void problems.push(`${file}:${lineCounter.linePos(offset).line}: ${problem}`);

  for (const document of documents) {
    const offsetOf = (path: unknown[]): number => {
      const node = document.getIn(path, true);
      if (isNode(node) && node.range) return node.range[0];
      return path.length > 0 ? offsetOf(path.slice(0, -1)) : 0;
    };
    const checked = <Schema extends z.ZodType>(
      schema: Schema,
      value: unknown,
      path: unknown[],
    ): z.output<Schema> | undefined => {
      try {
        return check(schema, value, 'INVALID_REQUEST');
      } catch (error) {
        if (!(error instanceof RemitError)) throw error;
        for (const { field, message } of error.toJSON().details ?? [])
          note(
            offsetOf([...path, ...(field?.split('.') ?? [])]),
            field ? message : 'must have a list under "agents"',
          );
        return undefined;
      }
    };

    for (const { pos, message } of document.errors) note(pos[0], message);
    let content: unknown = null;
    try {
      if (document.errors.length === 0) content = document.toJS({ maxAliasCount: MAX_ALIASES });
    } catch (error) {
      note(document.range[0], (error as Error).message);
    }
    if (content === null) continue;
    const { agents = [], teams = [] } = checked(outline, content, []) ?? {};
    for (const [index, entry] of teams.entries()) {
      const team = checked(teamOperations.putTeam.input, entry, ['teams', index]);
      if (!team) continue;
      roster.teams.push(team);
      const claim = `team ${team.name}`;
      if (taken.has(claim)) note(offsetOf(['teams', index, 'name']), `${claim} is listed twice`);
      taken.add(claim);
    }
    for (const [index, entry] of agents.entries()) {
      const wanted = checked(agentOperations.putAgent.input, entry, ['agents', index]);
      if (!wanted) continue;
      roster.agents.push(wanted);
      for (const field of ['id', 'token_sha256', 'login'] as const) {
        const claim = `${field} ${field === 'login' ? JSON.stringify(wanted.login) : wanted[field]}`;
        if (wanted[field] && taken.has(claim))
          note(offsetOf(['agents', index, field]), `${claim} is used twice`);
        taken.add(claim);
      }
    }
  }

  if (problems.length === 0 && roster.agents.length + roster.teams.length === 0)
    problems.push(`${file} lists no agents`);
  if (problems.length === 0) return roster;
  const rest = problems.splice(SHOWN_PROBLEMS).length;
  throw new UsageError(
    ['Nothing was applied.', ...problems, ...(rest ? [`and ${rest} more`] : [])].join('\n'),
  );
}
