import { keepPreviousData } from "@tanstack/react-query";
import { api } from "@/shared/api/client";
import { usePage, useUrlState } from "@/shared/lib/url-state";

export function useMatrix() {
  const [{ q, hosts: host }] = useUrlState();
  const params = { query: { q, host, ...usePage().range } };
  return api.useQuery("get", "/api/v1/matrix", { params }, { placeholderData: keepPreviousData });
}

export const useCounts = (revision_id: string, host_revision_id: string[], enabled: boolean) =>
  api.useQuery(
    "get",
    "/api/v1/revisions/{revision_id}/counts",
    { params: { path: { revision_id }, query: { host_revision_id } } },
    { staleTime: "static", enabled },
  );

export const usePairCheck = (revision_id: string, hostId: string) =>
  api.useQuery(
    "get",
    "/api/v1/revisions/{revision_id}/check",
    { params: { path: { revision_id }, query: { host_revision_id: [hostId] } } },
    { staleTime: "static" },
  );
