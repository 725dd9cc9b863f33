import { MutationCache, QueryClient } from "@tanstack/react-query";
import createFetchClient from "openapi-fetch";
import createClient from "openapi-react-query";
import { ApiError, hasCode } from "./errors";
import type { paths, SessionOut } from "./schema";

/** How often a live page asks again, in milliseconds. */
export const LIVE = { refetchInterval: 2000 };
export const SLOW_LIVE = { refetchInterval: 5000 };
/** For a POST that changes nothing. */
export const READ_ONLY = { meta: { readOnly: true } };

const READ_TIMEOUT = 75_000;

export const queryClient: QueryClient = new QueryClient({
  defaultOptions: {
    // The console may be on this very machine, so the browser's idea of "offline" is no guide.
    queries: {
      // A full analysis queue empties by itself; any other failure is shown at once.
      retry: (failures, error) => failures < 4 && hasCode(error, "throttled"),
      networkMode: "always",
    },
    mutations: { networkMode: "always" },
  },
  mutationCache: new MutationCache({
    // A write can touch any list, and a refusal often means that what is shown is old.
    onSettled: (_data, _error, _variables, _result, mutation) =>
      mutation.meta?.readOnly
        ? undefined
        : queryClient.invalidateQueries({ predicate: ({ queryKey }) => queryKey[0] !== "post" }),
  }),
});

export const client = createFetchClient<paths>({
  baseUrl: window.location.origin,
  fetch(request) {
    // A read that hangs must end, or a live page would go on showing an old state as current.
    const limits = request.method === "GET" ? [AbortSignal.timeout(READ_TIMEOUT)] : [];
    return window.fetch(request, { signal: AbortSignal.any([request.signal, ...limits]) });
  },
});

export const api = createClient(client);

export const sessionQuery = api.queryOptions("get", "/api/v1/auth/session");

client.use({
  onRequest({ request }) {
    const token = queryClient.getQueryData<SessionOut>(sessionQuery.queryKey)?.csrf_token;
    if (token) request.headers.set("X-CSRF-Token", token);
  },
  async onResponse({ response }) {
    if (response.ok) return;
    // A proxy in front of the server answers its own errors in HTML.
    const error = new ApiError(response.status, await response.json().catch(() => ({})));
    if (error.problem.code === "unauthenticated" || error.problem.code === "csrf") {
      void queryClient.invalidateQueries({ queryKey: sessionQuery.queryKey });
    }
    throw error;
  },
  onError: ({ request }) =>
    request.signal.aborted ? undefined : new ApiError(0, { message: "the server does not answer" }),
});
