import { type Command, Option } from 'commander';
import type { ContractSummary } from '#protocol';
import { isEvidenceList } from '#protocol/envelope';
import { UsageError } from '../failure';
import { integer } from '../options';
import type { Session } from '../session';

/** Which contract a command is about, and which of its fields. */

export interface DraftFlags {
  draftId?: string;
  turn?: number;
}

export const draftIdOption = (usual = 'your only open one'): Option =>
  new Option('--draft-id <id>', `the contract (default: ${usual})`).env('REMIT_CONTRACT_ID');

export const onDraft = (command: Command): Command =>
  command
    .addOption(draftIdOption())
    .addOption(
      new Option('--turn <n>', 'be refused if a later turn has begun').env('REMIT_TURN').argParser(integer),
    );

export async function openDrafts(session: Session): Promise<ContractSummary[]> {
  const agent = await session.client.identity();
  return (await session.call('listContracts', { agent, status: 'active' })).contracts;
}

/** It never guesses: a finding in the wrong contract is worse than none. */
export function onlyOne(drafts: ContractSummary[]): string {
  const [draft, another] = drafts;
  if (!draft)
    throw new UsageError(
      'You have no open contract. Name one with --draft-id, or start one with `remit contract init`.',
    );
  if (!another) return draft.contract_id;
  const ids = drafts
    .slice(0, 10)
    .map(({ contract_id, task_id }) => `\n  ${contract_id}  ${task_id ?? '(no task)'}`);
  throw new UsageError(
    `You have several open contracts. Name one with --draft-id or REMIT_CONTRACT_ID:${ids.join('')}`,
  );
}

export async function target(
  session: Session,
  { draftId, turn }: DraftFlags,
): Promise<{ contract_id: string; turn?: number }> {
  return { contract_id: draftId || onlyOne(await openDrafts(session)), turn };
}

/** An evidence list goes by its bare name too. */
export const pathOf = (name: string): string => (isEvidenceList(name) ? `evidence_report.${name}` : name);
