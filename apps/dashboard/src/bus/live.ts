import {
  keepPreviousData,
  type Query,
  QueryClient,
  useMutation,
  type UseMutationResult,
  useQuery,
  type UseQueryOptions,
  type UseQueryResult,
} from '@tanstack/react-query';
import type { OperationName, Output, Params, Topic } from '#protocol';
import { RemitError } from '#protocol/errors';
import { announce } from '../ui/toasts';
import { call } from './client';
import { onSessionChange } from './session';

/** When a query is fetched again. `poller.ts` decides, and nothing else polls. */
export interface Freshness extends Record<string, unknown> {
  /** It is out of date once one of these has changed. With none, it is read once. */
  topics: Topic[];
  /** The least time between two fetches, however busy the bus is. Default: the polling interval. */
  minIntervalMs?: number;
  /** For what changes with no event: it is out of date after this long. */
  everyMs?: number;
}

/** Whether a read was refused for a reason that time will not change. The bus records each refusal. */
export const isRefused = ({ state: { error } }: Query): boolean =>
  error instanceof RemitError && !['UNAVAILABLE', 'RATE_LIMITED', 'INTERNAL'].includes(error.code);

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

/** For `useQueries`, where the number of reads varies. */
export const liveQuery = <Name extends OperationName>(
  name: Name,
  params: Params<Name>,
  { enabled, keepPrevious, ...meta }: LiveOptions,
): UseQueryOptions<Output<Name>> => ({
  queryKey: [name, params],
  queryFn: () => call(name, params),
  meta,
  enabled,
  placeholderData: keepPrevious ? keepPreviousData : undefined,
});

/** The answer of a reading operation, kept up to date. */
export const useLive = <Name extends OperationName>(
  name: Name,
  params: Params<Name>,
  options: LiveOptions,
): UseQueryResult<Output<Name>> => useQuery(liveQuery(name, params, options));

/** Something that the user does. The page then reads again, since a refusal too may mean that it is out of date. */
export function useAction<Argument = void, Result = unknown>(
  act: (argument: Argument) => Promise<Result>,
  done?: (result: Result, argument: Argument) => string,
): UseMutationResult<Result, Error, Argument> {
  return useMutation({
    mutationFn: act,
    onSuccess: (result, argument) => done && announce(done(result, argument)),
    onSettled: () =>
      void queries.invalidateQueries({ predicate: (query) => query.meta !== undefined && !isRefused(query) }),
  });
}
