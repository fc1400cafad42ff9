import type { ReactNode } from 'react';
import { useLive } from '../../bus/live';
import type { PanelProps } from '../../shell/shell';
import { Dialog } from '../../ui/dialog';
import { Loaded } from '../../ui/parts';
import { Approval } from './approval';
import { Escalation } from './escalation';

/** One question or approval by itself, for a link from a chat message. */

export function EscalationPanel({ id, onClose }: PanelProps): ReactNode {
  const query = useLive('getEscalation', { id }, { topics: ['escalations'] });
  return (
    <Dialog drawer title="Escalation" onClose={onClose}>
      <Loaded query={query}>{(escalation) => <Escalation escalation={escalation} />}</Loaded>
    </Dialog>
  );
}

export function ApprovalPanel({ id, onClose }: PanelProps): ReactNode {
  const query = useLive('getApproval', { approval_id: id }, { topics: ['approvals'] });
  return (
    <Dialog drawer title="Approval" onClose={onClose}>
      <Loaded query={query}>{(approval) => <Approval approval={approval} />}</Loaded>
    </Dialog>
  );
}
