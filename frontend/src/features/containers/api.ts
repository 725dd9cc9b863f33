import { keepPreviousData } from "@tanstack/react-query";
import { api, LIVE, SLOW_LIVE } from "@/shared/api/client";
import { PROTECTIONS } from "@/shared/fleet/statuses";
import { oneOf, usePage, useUrlState } from "@/shared/lib/url-state";

export function useContainers(node_id?: string) {
  const [url] = useUrlState();
  const protection = oneOf(PROTECTIONS, url.protection);
  return api.useQuery(
    "get",
    "/api/v1/containers",
    { params: { query: { q: url.q, protection, node_id, ...usePage().range } } },
    { ...SLOW_LIVE, placeholderData: keepPreviousData },
  );
}

export const useContainer = (container_id: string) =>
  api.useQuery(
    "get",
    "/api/v1/containers/{container_id}",
    { params: { path: { container_id } } },
    LIVE,
  );

export const useOwnProfileCheck = (container_id: string, name: string) =>
  api.useQuery(
    "get",
    "/api/v1/containers/{container_id}/own-profile-check",
    {
      params: { path: { container_id }, query: { name } },
    },
    { gcTime: 0 },
  );
