const COMMANDS = {
  naming: 'Name it with --draft-id or REMIT_CONTRACT_ID.',
  reading: `\`remit contract view\`,
   \`remit contract list --tree TASK\`, \`remit task show\`, \`remit channel history\``,
  phase: 'remit contract set work_phase investigating',
  findings: `remit contract add evidence_report.files_checked src/relay.ts
     remit contract add evidence_report.patterns_checked "ackWait in src/: no match"
     remit contract add evidence_report.key_outputs "the ack is sent before the commit"`,
  check: 'remit contract run --expect "14 passed" -- npm test',
  approval: `remit approvals request --rationale "publish the fix" "git push origin fix" "gh pr create --fill"
     remit approvals run ID --wait`,
  question:
    'remit contract finalize --state NEEDS_INPUT --question "Which branch?" --option main --option next',
  complete: 'remit contract finalize --state COMPLETE --result "The ack now follows the commit."',
  dryRun: ` \`remit contract validate\` is a dry run.`,
  verify: 'remit contract verify pass --draft-id ID --close 1 --evidence "Ran the suite: 14 of 14."',
};

/** For an agent's prompt. `how` has each step's example, in the commands or the tools that the agent has. */
export const guideWith = (how: typeof COMMANDS): string => `# Working under a contract

Your contract is the record of this turn, and it is what you deliver. Write it as you go: if you are
cut off, the next turn starts from what it holds. ${how.naming}

1. Ground yourself before you act. Read the context you were given, then your memory, then the code,
   then your skills, and only then outside sources. A goal may point at more: ${how.reading}.

2. Declare each phase before its work: framing, investigating, planning, executing, verifying.
   Skip those that you do not need.
     ${how.phase}

3. Record a finding the moment you make it. A search that found nothing is a finding too.
     ${how.findings}
   The other lists are commands_run, verbatim_outputs, open_gaps and cross_layer_impacts.
   Your reasoning goes in report_prose; it is not evidence.

4. Judge each step by its result, not by its exit code: read the output, look at the file.
   When a step fails, go back to the sources before you try again.
     ${how.check}

5. What leaves this machine (a push, a pull request, an apply) needs a human's signature on the exact
   commands, in one set. Local work that can be undone does not.
     ${how.approval}

6. Ask before you call yourself blocked, and name the options. The answer arrives in your inbox.
     ${how.question}
   BLOCKED is for what no answer from your delegator can fix.

7. Close the turn. COMPLETE needs evidence and a passed check, and the last recorded run of that check
   counts. If your task lists checks, run each of them after your last change and commit. If it has a
   verifier or a plan task, close as NEEDS_VERIFICATION.
     ${how.complete}

8. A rejection lists every problem with its repair, and loses nothing. Repair the record; do not redo
   the work.${how.dryRun}

9. Put what you did not check in open_gaps: your delegator gets them with the result. Never fill a
   field with something you did not see or do. An honest \`failed\` always passes the gate.

10. To verify another's work, read its contract, note its close, check the work, and name that close.
    Reject any sub-task of work that you are to verify: no one judges what they helped with.
     ${how.verify}`;

/** `remit contract guide` prints it. */
export const GUIDE = guideWith(COMMANDS);
