package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/urmia/urmia/internal/trust"
	"github.com/urmia/urmia/runner"
)

func runnerCommand() *cli.Command {
	config, level := runner.Config{Exports: map[string]string{}}, zerolog.InfoLevel
	export := func(value string) error {
		name, dir, ok := strings.Cut(value, "=")
		if !ok || dir == "" || config.Exports[name] != "" {
			return errors.New("give NAME=DIR, with a name of its own")
		}
		config.Exports[name] = dir
		return nil
	}
	return leaf(&cli.Command{
		Name: "runner", Usage: "be a node: hold objects and run tasks",
		Description: "With no options this is a one-node cluster on loopback, which your other commands find.\n" +
			"Each option can be set in the environment: --zk-ca is URMIA_ZK_CA. There, colons separate several\nexports or paths.\n\n" + examples(
			`urmia runner`,
			`urmia runner --zk zk1:2181,zk2:2181,zk3:2181 --key-file /etc/urmia/key --export logs=/var/log/nginx`),
		Flags: fromEnvironment(append([]cli.Flag{
			option("zk", "the ZooKeeper servers, as `HOST:PORT,...`, and optionally a /root", text(&config.ZooKeeper)),
			toggle("zk-tls", "reach ZooKeeper over TLS; the next three imply it", &config.ZooKeeperTLS),
			option("zk-ca", "trust the PEM certificates in `FILE` (default: the system's)", text(&config.ZooKeeperCA)),
			option("zk-cert", "show ZooKeeper the PEM certificate in `FILE`", text(&config.ZooKeeperCert)),
			option("zk-key", "that certificate's key `FILE`", text(&config.ZooKeeperKey)),
			option("monitor", "serve /metrics, /healthz and /readyz at `ADDR`, with no key", text(&config.Monitor)),
			option("key-file", "the cluster key `FILE` (default without --zk: one in the data directory)", text(&config.KeyFile)),
			option("name", "this `NODE`'s name (default: the host's)", text(&config.Name)),
			option("data", "keep objects in `DIR` (default: ~/.local/share/urmia)", text(&config.DataDir)),
			option("listen", "serve at `ADDR` (default: :7420 with --zk, else 127.0.0.1:7420)", text(&config.Listen)),
			option("advertise", "tell others to connect to `ADDR` (default: the host's name, or the address served)", text(&config.Advertise)),
			option("export", "let jobs read a directory in place, as `NAME=DIR`", export),
			option("task-user", "run tasks as `USER`, if the runner is root (default: nobody)", text(&config.TaskUser)),
			option("task-read", "let tasks also read `PATH`", appended(&config.TaskRead)),
			option("task-write", "let tasks also read and write `PATH`", appended(&config.TaskWrite)),
			toggle("no-containment", "let tasks do all that their user can, which may include reading the key", &config.Uncontained),
			duration("session-timeout", "count as down after `DURATION` without ZooKeeper", &config.SessionTimeout, runner.DefaultSessionTimeout),
			duration("holder-wait", "wait `DURATION` for an input's holders to come back", &config.HolderWait, runner.DefaultHolderWait),
			duration("heal-after", "replace the copies of a node that has been down for `DURATION`", &config.HealAfter, runner.DefaultHealAfter),
			duration("verify-every", "read and verify all copies every `DURATION`", &config.VerifyEvery, runner.DefaultVerifyEvery),
			toggle("rebuild-catalog", "after ZooKeeper was lost or restored, enter this disk's objects in it", &config.RebuildCatalog),
			toggle("rebuild-index", "rebuild a missing or corrupt blobs.db from the files", &config.RebuildIndex),
			option("max-connections", fmt.Sprintf("refuse connections beyond `N` (default: %d)", runner.DefaultMaxConnections), atLeast(1, &config.MaxConnections)),
			option("log-level", "log from `LEVEL` up: debug, info, warn or error (default: info)", func(name string) error { return level.UnmarshalText([]byte(name)) }),
		}, capacityFlags(&config.Slots, &config.Memory)...), "export", "task-read", "task-write"),
	}, 0, 0, func(ctx context.Context, _ []string) error {
		var out io.Writer = os.Stderr
		if term.IsTerminal(int(os.Stderr.Fd())) {
			out = zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly}
		}
		zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
		config.Log = zerolog.New(out).Level(level).With().Timestamp().Logger()
		return runner.Serve(ctx, config)
	})
}

func keygenCommand() *cli.Command {
	return leaf(&cli.Command{
		Name: "keygen", Usage: "make a new cluster key", ArgsUsage: "FILE",
		Description: "Whoever holds the key may run commands on every node. Give it to each runner and each user.",
	}, 1, 1, func(_ context.Context, args []string) error { return trust.NewKey().Save(args[0]) })
}
