import { type ReactNode, useState } from 'react';
import { useAction } from '../../bus/live';
import { DecisionButton } from '../../ui/decision-button';
import { useDraft } from '../../ui/drafts';
import { Problem } from '../../ui/parts';
import { Text } from '../../ui/text';

interface AnswerProps {
  draft: string;
  options: string[];
  /** The bus acts on the answer and reads no prose, so text can only be the reason for an option. */
  optionsOnly?: boolean;
  send: (answer: string) => Promise<unknown>;
}

const RAISE = /^raise: ([\d.]+)$/;

/** A button for each option, and free text. Text that is there when an option is chosen follows it as the reason. */
export function Answer({ draft, options, optionsOnly, send }: AnswerProps): ReactNode {
  const [text, setText] = useDraft(`answer ${draft}`);
  const suggested = optionsOnly ? RAISE.exec(options[0] ?? '')?.[1] : undefined;
  const [ceiling, setCeiling] = useState(suggested);
  const answer = useAction((words: string) => send(words).then(() => setText('')));
  const own = text.trim();
  const busy = answer.isPending || answer.isSuccess;
  const answerInOwnWords = (): unknown => !optionsOnly && !busy && own && answer.mutate(own);
  return (
    <>
      {options.length > 0 && (
        <div className="actions">
          {ceiling !== undefined && (
            <label className="row muted">
              New ceiling
              <input
                type="number"
                min={0}
                step="any"
                value={ceiling}
                onChange={({ target }) => setCeiling(target.value)}
              />
            </label>
          )}
          {(ceiling === undefined ? options : options.with(0, `raise: ${ceiling}`)).map((option, i) => (
            <DecisionButton
              key={i}
              className="option"
              disabled={busy}
              onDecide={() => answer.mutate(own ? `${option}: ${own}` : option)}
            >
              <Text>{option}</Text>
            </DecisionButton>
          ))}
        </div>
      )}
      <div className="reply">
        <textarea
          rows={1}
          aria-label={optionsOnly ? 'Your reason' : 'Your answer'}
          placeholder={
            optionsOnly
              ? 'A reason, sent with the option that you choose (optional)'
              : options.length > 0
                ? 'Or in your own words…'
                : 'Your answer…'
          }
          value={text}
          onChange={({ target }) => setText(target.value)}
          onKeyDown={({ key, ctrlKey, metaKey }) =>
            key === 'Enter' && (ctrlKey || metaKey) && answerInOwnWords()
          }
        />
        {!optionsOnly && (
          <DecisionButton
            className={own ? 'primary' : ''}
            disabled={busy || !own}
            onDecide={answerInOwnWords}
          >
            Answer
          </DecisionButton>
        )}
      </div>
      <Problem error={answer.error} />
    </>
  );
}
