import type { ReactNode } from 'react';
import type { PanelProps } from '../../shell/shell';
import { Dialog } from '../../ui/dialog';
import { Party, TaskLink } from '../../ui/links';
import { Bullets, Facts, Loaded, Section } from '../../ui/parts';
import { Text } from '../../ui/text';
import { RichText } from '../../ui/value';
import { Decisions, useContract } from './decisions';
import { Result } from './result';
import { Review } from './review';

export function ContractPanel({ id, onClose }: PanelProps): ReactNode {
  return (
    <Dialog drawer title={<Text>{`Contract ${id}`}</Text>} onClose={onClose}>
      <Loaded query={useContract(id)}>
        {(contract) => (
          <>
            <Facts
              of={{
                Worker: <Party id={contract.agent} />,
                Task: contract.task_id && <TaskLink id={contract.task_id} />,
              }}
            />
            <Decisions contract={contract} />
            {contract.state !== 'NEEDS_VERIFICATION' && (
              <>
                {contract.goal && (
                  <div className="question">
                    <RichText>{contract.goal}</RichText>
                  </div>
                )}
                {contract.success_criteria.length > 0 && <Bullets items={contract.success_criteria} />}
                {contract.result !== undefined && contract.result !== null && (
                  <Section title="Result">
                    <Result of={contract.result} />
                  </Section>
                )}
              </>
            )}
            <Review contract={contract} />
          </>
        )}
      </Loaded>
    </Dialog>
  );
}
