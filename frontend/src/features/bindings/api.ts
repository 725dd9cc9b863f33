import { keepPreviousData } from "@tanstack/react-query";
import { api } from "@/shared/api/client";
import { oneOf, usePage, useUrlState } from "@/shared/lib/url-state";
import { LAYERS } from "@/shared/policy/statuses";

export function useBindings(profile_id?: string) {
  const [{ q, layer }] = useUrlState();
  const params = { query: { q, layer: oneOf(LAYERS, layer), profile_id, ...usePage().range } };
  return api.useQuery("get", "/api/v1/bindings", { params }, { placeholderData: keepPreviousData });
}
