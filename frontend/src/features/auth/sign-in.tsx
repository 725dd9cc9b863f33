import { Button, PasswordInput, TextInput } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import { ErrorNotice } from "@/shared/ui/states";
import { useSignIn } from "./api";
import { Door } from "./door";

/** Stands in for whichever page was asked for, so the address survives signing in. */
export function SignIn() {
  const [username, setUsername] = useInputState("");
  const [password, setPassword] = useInputState("");
  const signIn = useSignIn();
  return (
    <Door title="Sign in" onSubmit={() => signIn.mutate({ body: { username, password } })}>
      <TextInput
        label="User name"
        autoComplete="username"
        autoCapitalize="none"
        required
        value={username}
        onChange={setUsername}
      />
      <PasswordInput
        label="Password"
        autoComplete="current-password"
        required
        value={password}
        onChange={setPassword}
      />
      <ErrorNotice error={signIn.error} />
      <Button type="submit" loading={signIn.isPending}>
        Sign in
      </Button>
    </Door>
  );
}
