import { api, LIVE } from "@/shared/api/client";

export interface DenialQuery {
  container_id?: string;
  node_id?: string;
  limit: number;
  offset?: number;
}

export const useDenials = (query: DenialQuery) =>
  api.useQuery("get", "/api/v1/denials", { params: { query } }, LIVE);
