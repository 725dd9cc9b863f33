package console_test

import (
	"strings"
	"testing"

	"stockade/node-agent/internal/console"
	"stockade/node-agent/internal/fake"
)

func TestATokenWorksOnceEvenIfPastedWithSpace(t *testing.T) {
	real := fake.NewConsole(t)
	identity, err := console.Enrol(t.Context(), real.Address, " "+real.Token+"\r\n", "node")
	if err != nil || identity.NodeID != "n1" || identity.Gateway == real.Address {
		t.Fatalf("got %v, %v", identity, err)
	}
	if _, err := console.Enrol(t.Context(), real.Address, real.Token, "node"); err == nil || !strings.Contains(err.Error(), "refused the token") {
		t.Errorf("got %v", err)
	}
}

func TestTheTokenGoesOnlyToTheConsoleThatItPins(t *testing.T) {
	real := fake.NewConsole(t)
	for name, impostor := range map[string]*fake.Console{"another CA": fake.NewConsole(t), "a copy of the CA's certificate": fake.NewConsole(t, real.Authority)} {
		_, err := console.Enrol(t.Context(), impostor.Address, real.Token, "node")
		if err == nil || !strings.Contains(err.Error(), "not the console that issued") || len(impostor.Heard().Tokens) > 0 {
			t.Errorf("a server with %s: %v", name, err)
		}
	}
}

func TestMistypedArgumentsAreNamed(t *testing.T) {
	real := fake.NewConsole(t)
	for want, arguments := range map[string][2]string{
		"is not HOST:PORT": {"https://" + real.Address, real.Token}, "cut short": {real.Address, real.Token[:40]},
	} {
		if _, err := console.Enrol(t.Context(), arguments[0], arguments[1], "node"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
