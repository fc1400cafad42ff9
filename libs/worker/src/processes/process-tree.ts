import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** How long processes have between SIGTERM and SIGKILL. */
const GRACE_MS = 2000;
const POLL_MS = 20;

interface ProcessRow {
  pid: number;
  parent: number;
  group: number;
}

/** Whether the process, or with a negative id the group, was there to signal. */
export function signalProcess(id: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(id, signal);
  } catch (error) {
    // It exists, and belongs to another user.
    return signal === 0 && id > 0 && (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** Leaves out zombies, which stay for good in a container whose first process reaps none. */
function runningProcesses(): ProcessRow[] {
  return readdirSync('/proc').flatMap((name) => {
    if (!/^\d+$/.test(name)) return [];
    try {
      const stat = readFileSync(`/proc/${name}/stat`, 'latin1');
      const [state, parent, group] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
      return state === 'Z' ? [] : [{ pid: Number(name), parent: Number(parent), group: Number(group) }];
    } catch {
      return [];
    }
  });
}

/** Those of `groups` that still run, and on Linux every group that their members have started. */
function withDescendants(groups: number[]): number[] {
  const existing = groups.filter((group) => signalProcess(-group, 0));
  if (existing.length === 0 || process.platform !== 'linux') return existing;
  const rows = runningProcesses();
  const found = new Set(existing.filter((group) => rows.some((row) => row.group === group)));
  for (const group of found) {
    const members = new Set(rows.filter((row) => row.group === group).map(({ pid }) => pid));
    for (const row of rows) if (members.has(row.parent)) found.add(row.group);
  }
  return [...found];
}

/** Stops a process group and the groups that it started, and returns what lets them go on. */
export function suspendProcessTree(group: number): () => void {
  // First, so that it starts no group after they have been listed.
  signalProcess(-group, 'SIGSTOP');
  const groups = withDescendants([group]);
  for (const each of groups) signalProcess(-each, 'SIGSTOP');
  return () => groups.forEach((each) => signalProcess(-each, 'SIGCONT'));
}

/** Ends a process group. Coding agents give each command a group of its own, so those end too. */
export async function endProcessTree(group: number): Promise<void> {
  let groups = withDescendants([group]);
  // A suspended process handles no signal until it continues.
  for (const each of groups)
    for (const signal of ['SIGTERM', 'SIGCONT'] as const) signalProcess(-each, signal);
  for (const endMs = Date.now() + GRACE_MS; groups.length > 0 && Date.now() < endMs;) {
    await sleep(POLL_MS);
    groups = withDescendants(groups);
  }
  for (const each of groups) signalProcess(-each, 'SIGKILL');
}
