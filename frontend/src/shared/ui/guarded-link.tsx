import { type NavigateOptions, useNavigate } from "@tanstack/react-router";
import type { ComponentProps } from "react";
import { GuardedButton } from "./guarded-button";

type Props = ComponentProps<typeof GuardedButton> & { go: NavigateOptions };

/** A button that leads to another page, unless something is missing. */
export function GuardedLink({ go, ...button }: Props) {
  const navigate = useNavigate();
  return <GuardedButton {...button} onClick={() => void navigate(go)} />;
}
