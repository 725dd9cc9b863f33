import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { api, client, READ_ONLY } from "@/shared/api/client";
import type { Draft, PathQuestion } from "@/shared/api/schema";
import { oneOf, usePage, useUrlState } from "@/shared/lib/url-state";
import { LAYERS } from "@/shared/policy/statuses";

const KEEP = { placeholderData: keepPreviousData };
const AS_YOU_TYPE = { ...KEEP, gcTime: 0 };
const TYPING_PAUSE = 180;

export function useProfiles() {
  const [{ q, layer, archived }] = useUrlState();
  const query = { q, layer: oneOf(LAYERS, layer), archived: archived === "1", ...usePage().range };
  return api.useQuery("get", "/api/v1/profiles", { params: { query } }, KEEP);
}

export const useProfile = (profile_id: string) =>
  api.useQuery("get", "/api/v1/profiles/{profile_id}", { params: { path: { profile_id } } });

export const useRevisions = (profile_id: string) =>
  api.useQuery(
    "get",
    "/api/v1/profiles/{profile_id}/revisions",
    { params: { path: { profile_id }, query: usePage().range } },
    KEEP,
  );

export const useNumberedRevision = (profile_id: string, number: number) =>
  api.useQuery(
    "get",
    "/api/v1/profiles/{profile_id}/revisions/{number}",
    { params: { path: { profile_id, number } } },
    { staleTime: "static", enabled: number > 0 },
  );

export const useCreateProfile = () => api.useMutation("post", "/api/v1/profiles");
export const useEditProfile = () => api.useMutation("patch", "/api/v1/profiles/{profile_id}");
export const useImportProfiles = () => api.useMutation("post", "/api/v1/profiles/import");
export const useRestore = () => api.useMutation("post", "/api/v1/profiles/{profile_id}/restore");
export const useSaveRevision = () =>
  api.useMutation("post", "/api/v1/profiles/{profile_id}/revisions");

export const useHostProfiles = () =>
  api.useQuery(
    "get",
    "/api/v1/matrix",
    { params: { query: { limit: 1 } } },
    {
      select: ({ hosts }) => hosts,
    },
  );

/** The answer comes with the text that it is about, which may be a few keys behind the editor. */
export function useDraftCheck(draft: Draft) {
  const [body] = useDebouncedValue(draft, TYPING_PAUSE);
  const query = useQuery({
    ...AS_YOU_TYPE,
    queryKey: ["post", "/api/v1/editor/check", body],
    async queryFn({ signal }) {
      const { data } = await client.POST("/api/v1/editor/check", { body, signal });
      return { ...data!, text: body.text };
    },
  });
  const current = body === draft && !query.isPlaceholderData && !query.isPending;
  return { query, current };
}

export function useSymbols(draft: Draft) {
  const [body] = useDebouncedValue(draft, 4 * TYPING_PAUSE);
  return api.useQuery("post", "/api/v1/editor/symbols", { body }, AS_YOU_TYPE);
}

export function usePathAnswer(question: PathQuestion) {
  const [body] = useDebouncedValue(question, TYPING_PAUSE);
  const enabled = body.paths.length > 0;
  const query = api.useQuery("post", "/api/v1/editor/query", { body }, { ...AS_YOU_TYPE, enabled });
  return { query, current: body === question && !query.isPlaceholderData };
}

export const useFormat = () => api.useMutation("post", "/api/v1/editor/format", READ_ONLY);
