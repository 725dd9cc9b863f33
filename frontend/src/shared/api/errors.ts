import { capitalise } from "@/shared/lib/format";
import type { InvalidRequest } from "./schema";

/** An answer other than success. `status` is 0 when there was no answer at all. */
export class ApiError extends Error {
  readonly status: number;
  readonly problem: Partial<InvalidRequest>;

  constructor(status: number, problem: Partial<InvalidRequest>) {
    super(problem.message ?? `the server answered with status ${status}`);
    this.status = status;
    this.problem = problem;
  }
}

export const hasCode = (error: unknown, code: string): error is ApiError =>
  error instanceof ApiError && error.problem.code === code;

export function describeError(error: unknown): string {
  const message = error instanceof Error ? error.message : String(error);
  return capitalise(message) + (/[.!?]$/.test(message) ? "" : ".");
}
