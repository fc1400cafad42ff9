import type { ContractView, DependencyResult } from '#protocol';
import {
  dependenciesSection,
  freshBriefing,
  instructionsSection,
  type RequestsSoFar,
  resumedBriefing,
  section,
} from '#protocol/briefing';
import type { Delegation } from '#sdk';
import type { Instruction } from './task-control';

/** What a hosted agent is told. Others' text goes through `section`, where it cannot pose as a heading. */

/** The worker closes the contract, so the agent is not told how. */
const CLOSE_AS = /^close_as: .*\n?/m;

const join = (...sections: (string | false | undefined)[]): string => sections.filter(Boolean).join('\n\n');

export interface Opening {
  delegation: Delegation;
  contract: ContractView;
  dependencies: DependencyResult[];
  requests: RequestsSoFar;
  instructions: Instruction[];
  branch?: string;
  unresolved?: string[];
}

export function firstPrompt({
  delegation,
  contract,
  dependencies,
  requests,
  instructions,
  branch,
  unresolved,
}: Opening): string {
  const briefing = contract.adopted ? resumedBriefing(contract, requests) : freshBriefing(delegation);
  return join(
    briefing.replace(CLOSE_AS, '').trimEnd(),
    delegation.context !== undefined && section('# Context', { context: delegation.context }),
    dependenciesSection(dependencies),
    instructionsSection(instructions),
    section('# How to finish', {
      when_done:
        'Do the work, then say what you did. That is your result. The worker keeps the record and runs any checks.',
      folder:
        branch && `It is a git worktree on the branch ${branch}. The worker commits what you leave in it.`,
      merge_conflicts_to_resolve: unresolved,
    }),
  );
}

export interface FollowUp {
  problems: string[];
  refusals: string[];
  instructions: Instruction[];
}

export const nextPrompt = ({ problems, refusals, instructions }: FollowUp): string =>
  join(
    problems.length > 0 &&
      section('# The task is not done yet', { fix: problems, you_were_refused: refusals }),
    instructionsSection(instructions),
  );
