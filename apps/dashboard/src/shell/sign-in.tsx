import type { ReactNode } from 'react';
import { signIn, signOut } from '../bus/session';
import { readCredentials } from '../bus/signing';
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

export function SignIn({ ended }: { ended?: string }): ReactNode {
  const error = ended ? new Error(ended) : null;
  return (
    <SignInLayout title="Sign in to Remit">
      <p className="muted">
        Open the link that <code>npm start</code> printed, or give your token. It is kept until this tab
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
