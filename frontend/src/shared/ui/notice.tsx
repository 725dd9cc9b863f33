import {
  IconAlertCircle,
  IconAlertTriangle,
  IconCircleCheck,
  IconHelpCircle,
  IconInfoCircle,
} from "@tabler/icons-react";
import type { ReactNode } from "react";
import { type Tone, toneColour } from "./status-badge";
import classes from "./ui.module.css";

const ICONS = {
  good: IconCircleCheck,
  warn: IconAlertTriangle,
  bad: IconAlertCircle,
  info: IconInfoCircle,
  neutral: IconInfoCircle,
  unknown: IconHelpCircle,
};

interface Props {
  tone: Tone;
  title?: ReactNode;
  action?: ReactNode;
  children?: ReactNode;
}

export function Notice({ tone, title, action, children }: Props) {
  const Icon = ICONS[tone];
  return (
    <div
      role={tone === "bad" ? "alert" : "status"}
      className={classes.notice}
      style={{ color: toneColour(tone) }}
    >
      <Icon size={18} aria-hidden />
      <div>
        {title && <strong>{title}</strong>}
        {children && <div className={classes.noticeBody}>{children}</div>}
      </div>
      {action}
    </div>
  );
}
