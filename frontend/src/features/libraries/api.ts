import { keepPreviousData } from "@tanstack/react-query";
import { api } from "@/shared/api/client";

export const useUploadLibrary = () => api.useMutation("post", "/api/v1/libraries/upload");

export const useServerLibrary = () => api.useMutation("post", "/api/v1/libraries/from-server");

export const useAskNode = () => api.useMutation("post", "/api/v1/nodes/{node_id}/library-requests");

export const useNodeAnswer = (request_id = "") =>
  api.useQuery(
    "get",
    "/api/v1/library-requests/{request_id}",
    { params: { path: { request_id } } },
    {
      enabled: request_id !== "",
      refetchInterval: ({ state }) => (state.data?.state === "waiting" ? 1000 : false),
    },
  );

export const useConnectedNodes = (q: string) =>
  api.useQuery(
    "get",
    "/api/v1/nodes",
    { params: { query: { q, connection: "connected" } } },
    { placeholderData: keepPreviousData },
  );
