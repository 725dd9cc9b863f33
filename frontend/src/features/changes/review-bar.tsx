import { Group, List, Paper, Progress, Stack, Text } from "@mantine/core";
import type { ChangeOut, ReportOut } from "@/shared/api/schema";
import { useAccess } from "@/shared/session/access";
import { Few } from "@/shared/ui/few";
import { DialogButton } from "@/shared/ui/form-dialog";
import { TextLink } from "@/shared/ui/links";
import { Hint, Sentence } from "@/shared/ui/text";
import { ApproveDialog, RequestChangesDialog, RollOutDialog } from "./review-dialogs";
import { reasons } from "./states";

function Analysing({ parts, parts_done }: ReportOut) {
  return (
    <Stack gap={6} maw={420}>
      <Text fw={600}>
        Analysing
        {parts > 0 && `: ${parts_done.toLocaleString()} of ${parts.toLocaleString()} checks done`}
      </Text>
      <Progress
        aria-label="Analysis"
        animated
        value={Math.max(4, (100 * parts_done) / (parts || 1))}
      />
    </Stack>
  );
}

function Readiness({ change, missing }: { change: ChangeOut; missing: string[] }) {
  const approved = change.state === "approved";
  const { isPlatformAdmin } = useAccess();
  const isOwn = change.obstacles.approve.some(({ code }) => code === "self_approval");
  if (missing.length === 0) {
    return (
      <Text fw={600}>
        {approved
          ? `Approved by ${change.approved_by}, and ready to roll out`
          : "Ready for your review"}
      </Text>
    );
  }
  return (
    <>
      <Text fw={600}>
        {approved ? "You cannot roll this out yet" : "You cannot approve this yet"}
      </Text>
      <List size="sm" aria-label="What is missing">
        <Few items={missing} limit={4}>
          {(reason) => (
            <List.Item key={reason}>
              <Sentence>{reason}</Sentence>
            </List.Item>
          )}
        </Few>
      </List>
      {isPlatformAdmin && isOwn && !approved && (
        <Hint>
          <TextLink to="/settings" search={{ tab: "users" }}>
            Add an approver
          </TextLink>
          , or if you run Stockade alone,{" "}
          <TextLink to="/settings" search={{ tab: "review" }}>
            allow self-approval
          </TextLink>
          .
        </Hint>
      )}
    </>
  );
}

/** The next step of a change under review, and what stands in its way. */
export function ReviewBar({ change }: { change: ChangeOut }) {
  const { obstacles, report } = change;
  const approved = change.state === "approved";
  const missing = reasons(approved ? obstacles.roll_out : obstacles.approve);
  const Next = approved ? RollOutDialog : ApproveDialog;
  return (
    <Paper component="section" aria-label="Review" withBorder px="md" py="sm">
      <Group justify="space-between">
        <div style={{ flex: "1 1 320px" }} aria-live="polite">
          {report.state === "running" ? (
            <Analysing {...report} />
          ) : (
            <Readiness change={change} missing={missing} />
          )}
        </div>
        <Group gap="xs">
          <DialogButton
            variant="default"
            missing={reasons(obstacles.request_changes)}
            dialog={(close) => <RequestChangesDialog change={change} onClose={close} />}
          >
            Request changes
          </DialogButton>
          <DialogButton
            key={String(approved)}
            missing={missing.slice(0, 4)}
            dialog={(close) => <Next change={change} onClose={close} />}
          >
            {approved ? "Roll out" : "Approve"}
          </DialogButton>
        </Group>
      </Group>
    </Paper>
  );
}
