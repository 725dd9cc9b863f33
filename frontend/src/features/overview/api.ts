import { api, SLOW_LIVE } from "@/shared/api/client";

export const useOverview = () => api.useQuery("get", "/api/v1/overview", {}, SLOW_LIVE);

export const useExamples = () => api.useQuery("get", "/api/v1/examples");

export const useProposeExample = () => api.useMutation("post", "/api/v1/examples/{name}/change");
