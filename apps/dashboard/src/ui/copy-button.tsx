import { Check, Copy } from 'lucide-react';
import { type ReactNode, useState } from 'react';

/** `navigator.clipboard` is missing from a page served over plain HTTP. */
function copy(text: string): boolean {
  const fill = (event: ClipboardEvent): void => {
    event.clipboardData?.setData('text/plain', text);
    event.preventDefault();
  };
  addEventListener('copy', fill);
  const copied = document.execCommand('copy');
  removeEventListener('copy', fill);
  return copied;
}

export function CopyButton({
  text,
  label = 'Copy',
  onCopied,
}: {
  text: () => string;
  label?: string;
  onCopied?: () => void;
}): ReactNode {
  const [copied, setCopied] = useState(false);
  return (
    <button
      type="button"
      className="icon"
      aria-label={copied ? 'Copied' : label}
      title={label}
      onClick={() => {
        if (!copy(text())) return;
        setCopied(true);
        onCopied?.();
      }}
      onBlur={() => setCopied(false)}
    >
      {copied ? <Check aria-hidden /> : <Copy aria-hidden />}
    </button>
  );
}
