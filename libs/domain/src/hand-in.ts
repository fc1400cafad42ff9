/** Whether a contract in this state offers its work as finished, and so takes no more of it. */
export const isHandedIn = (state: string | undefined): boolean =>
  state === 'COMPLETE' || state === 'NEEDS_VERIFICATION';
