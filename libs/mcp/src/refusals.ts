import type { ErrorCode, RemitError } from '#protocol';

/** The bus's own messages speak of HTTP and the command line. A model is told the way out in tools. */

const REPAIRS: Partial<Record<ErrorCode, string>> = {
  UNKNOWN_RECIPIENT: 'Call find_agents for the ids that exist.',
  CONTRACT_NOT_FINALIZED:
    'Call finalize_contract with your evidence and the result; it answers the task too.',
  CONTRACT_REJECTED: 'Nothing was changed. Mend each problem and call again.',
  CHILDREN_OPEN: 'Call wait or cancel_task for each open sub-task first.',
  INSTRUCTION_UNREAD: 'Call receive with {"take_task":false}, follow the instruction, then call this again.',
  PARENT_REQUIRED: 'Pass parent_task_id to delegate.',
  TASK_EXISTS: 'If it is yours, call wait with its task_id.',
  LEASE_LOST: 'Call receive: the task comes again with its new turn.',
  BAD_SIGNATURE:
    'No argument can mend this. Tell your operator to connect you with `remit mcp`, which signs.',
  TOO_LARGE: 'If it is the size of this call, send less: a summary, and where the rest can be found.',
  UNAVAILABLE: 'Make the same call again in a moment.',
};

const IN_TOOLS: [RegExp, string][] = [
  [
    /record that with `remit contract run -- COMMAND` or contract\.check\(\), or /g,
    'call write_contract with ',
  ],
  // Here only an observed run counts, and a model gets one through an approval.
  [
    /record that with `remit contract run -- COMMAND` or contract\.check\(\)/g,
    'have that run observed, through request_approval and run_approved',
  ],
  [/(POST \S+\/finalize|`remit contract finalize[^`]*`)/g, 'finalize_contract'],
  // The repair has already said what a model can do instead.
  [/ (GET \/api\/v1\/agents lists who is|Store the large part with POST \S+ and send its \w+)\./g, ''],
];

export function explainRefusal({ code, message, details = [] }: RemitError): string {
  const more = details
    .filter((each) => !message.includes(each.message))
    .map((each) => `- ${each.code}: ${each.message}`);
  // The repair leads, since a long list of problems is cut at its end.
  const text = [`${code}: ${[REPAIRS[code], message].filter(Boolean).join('\n')}`, ...more].join('\n');
  return IN_TOOLS.reduce((said, [command, tool]) => said.replace(command, tool), text);
}
