import { useMutation, useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { signIn, signOut } from '../bus/session';
import { readCredentials } from '../bus/signatures';
import { fetchOffer, startSignOn } from '../bus/single-sign-on';
import { Field, Form } from '../ui/forms';

export function SignInLayout({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <main className="gate">
      <div className="card">
        <img src="/assets/icon.svg" alt="" width={40} height={40} />
        <h1>{title}</h1>
        {children}
      </div>
    </main>
  );
}

/** Shown only if the bus has single sign-on. */
function SingleSignOn(): ReactNode {
  const offer = useQuery({ queryKey: ['sign-on'], queryFn: fetchOffer, retry: true });
  const url = offer.data?.authorization_url;
  const start = useMutation({ mutationFn: () => startSignOn(url!) });
  if (offer.failureReason) return <p className="muted">{offer.failureReason.message}</p>;
  return (
    url && <Form submit="Sign in with single sign-on" action={{ ...start, mutate: () => start.mutate() }} />
  );
}

export function SignIn({ ended }: { ended?: string }): ReactNode {
  const error = ended ? new Error(ended) : null;
  return (
    <SignInLayout title="Sign in to Remit">
      <SingleSignOn />
      <p className="muted">
        Open the link that <code>npm start</code> printed, or give your token. It is kept until the last tab
        closes.
      </p>
      <Form
        submit="Sign in"
        action={{ mutate: (field) => signIn(field('token') ?? ''), isPending: false, error }}
      >
        <Field label="Token">
          <input name="token" type="password" autoComplete="off" placeholder="remit_…" required autoFocus />
        </Field>
      </Form>
      <Field label="Or a credentials file" hint="such as .remit/admin.json">
        <input
          type="file"
          onChange={({ target: { files } }) => {
            if (files?.[0])
              readCredentials(files[0], 'token').then(signIn, (error: Error) => signOut(error.message));
          }}
        />
      </Field>
    </SignInLayout>
  );
}
