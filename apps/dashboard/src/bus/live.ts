import {
  keepPreviousData,
  QueryClient,
  useMutation,
  type UseMutationResult,
  useQuery,
  type UseQueryResult,
} from '@tanstack/react-query';
import type { OperationName, Output, Params, Topic } from '#protocol';
import { announce } from '../ui/toasts';
import { call } from './client';
import { onSessionChange } from './session';

/** When a query is fetched again. `poller.ts` decides, and nothing else polls. */
export interface Freshness extends Record<string, unknown> {
  /** It is out of date once one of these has changed. With none, it is read once. */
  topics: Topic[];
  /** The least time between two fetches, however busy the bus is. Default: the polling interval. */
  minIntervalMs?: number;
}

export const queries = new QueryClient({
  defaultOptions: {
    // The bus may well be on this machine, so whether the browser is online says nothing.
    queries: { retry: false, refetchOnWindowFocus: false, networkMode: 'always', gcTime: 60_000 },
    mutations: { networkMode: 'always', gcTime: 0 },
  },
});

// One identity's data must not be shown to the next.
onSessionChange(() => queries.clear());

export interface LiveOptions extends Freshness {
  enabled?: boolean;
  /** Keep showing the last answer while one for other parameters is on its way. */
  keepPrevious?: boolean;
}

/** The answer of a reading operation, kept up to date. */
export function useLive<Name extends OperationName>(
  name: Name,
  params: Params<Name>,
  { enabled, keepPrevious, ...meta }: LiveOptions,
): UseQueryResult<Output<Name>> {
  return useQuery({
    queryKey: [name, params],
    queryFn: () => call(name, params),
    meta,
    enabled,
    placeholderData: keepPrevious ? keepPreviousData : undefined,
  });
}

/** Something that the user does. On success it is announced, and the page shows its effect at once. */
export function useAction<Argument = void, Result = unknown>(
  act: (argument: Argument) => Promise<Result>,
  done?: (result: Result, argument: Argument) => string,
): UseMutationResult<Result, Error, Argument> {
  return useMutation({
    mutationFn: act,
    onSuccess: (result, argument) => {
      if (done) announce(done(result, argument));
      void queries.invalidateQueries({ predicate: ({ meta }) => meta !== undefined });
    },
  });
}
