import type { LibraryVersionOut, Origin } from "@/shared/api/schema";

const ORIGINS: Record<Origin, string> = {
  starter: "Comes with Stockade",
  upload: "Uploaded",
  server: "From the server",
  node: "From a node",
};

export const describeOrigin = ({ origin, origin_detail }: LibraryVersionOut) =>
  ORIGINS[origin] + (origin_detail && `: ${origin_detail}`);

export const STARTER_NOTE =
  "A small set of our own, so that common includes work at once. It is not your distribution's: import that for exact results.";
