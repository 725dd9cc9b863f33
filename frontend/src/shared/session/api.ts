import { useQuery } from "@tanstack/react-query";
import { sessionQuery } from "@/shared/api/client";

export const useSessionQuery = () => useQuery({ ...sessionQuery, staleTime: 30_000 });
