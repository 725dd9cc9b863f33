import { api } from "@/shared/api/client";

/** Revisions and library versions never change. */
const IMMUTABLE = { staleTime: "static" } as const;

export const useLibraries = () => api.useQuery("get", "/api/v1/libraries");

export const useLibraryVersion = (version_id = "") =>
  api.useQuery(
    "get",
    "/api/v1/library-versions/{version_id}",
    { params: { path: { version_id } } },
    { ...IMMUTABLE, enabled: version_id !== "" },
  );

export const useLibraryFile = (version_id: string, path: string) =>
  api.useQuery(
    "get",
    "/api/v1/library-versions/{version_id}/file",
    { params: { path: { version_id }, query: { path } } },
    IMMUTABLE,
  );

export const useRevision = (revision_id = "") =>
  api.useQuery(
    "get",
    "/api/v1/revisions/{revision_id}",
    { params: { path: { revision_id } } },
    { ...IMMUTABLE, enabled: revision_id !== "" },
  );

export const useAccessDiff = (old_id: string, revision_id: string) =>
  api.useQuery(
    "get",
    "/api/v1/revisions/{revision_id}/access-diff",
    { params: { path: { revision_id }, query: { old_id } } },
    IMMUTABLE,
  );
