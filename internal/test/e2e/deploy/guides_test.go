package deploy

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

var (
	// The guides that a page continues from are the links of its first sentence.
	continuesFrom = regexp.MustCompile(`(?m)^This guide continues from .*?\)\. `)
	linkedPage    = regexp.MustCompile(`\(([a-z0-9-]+\.md)\)`)
	// A step is a file to save, or a console's commands with their output. Other blocks are not run.
	guideStep = regexp.MustCompile("(?s)Save this as `([^`]+)`:\n\n```yaml\n(.*?)```|```console\n(.*?)```")
	// These commands change nothing, so they are repeated until they print what the guide shows.
	onlyReads  = regexp.MustCompile(`^(curl|kubectl (get|wait)|signalbox|[A-Z]+=)`)
	assignment = regexp.MustCompile(`^[A-Z]+=`)
)

// TestGuides types each guide into a shell. internal/test/example follows the one on writing an operator.
func TestGuides(t *testing.T) {
	pages, err := filepath.Glob(controlplane.RepoPath("docs/guides/*.md"))
	require.NoError(t, err)
	texts := map[string]string{}
	for _, page := range pages {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		texts[filepath.Base(page)] = string(text)
	}
	delete(texts, "writing-an-operator.md")

	continued := map[string]bool{}
	for _, text := range texts {
		for _, page := range earlierGuides(text) {
			continued[page] = true
		}
	}
	require.Contains(t, continued, "install.md")
	for page := range texts {
		if !continued[page] {
			t.Run(page, func(t *testing.T) {
				t.Parallel()
				newReader(t, texts).follow(page)
			})
		}
	}
}

func earlierGuides(text string) []string {
	return submatches(linkedPage.String(), continuesFrom.FindString(text))
}

var builtCommand = sync.OnceValues(func() ([]byte, error) {
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", "bin/guides/signalbox", "./internal/cmd/signalbox")
	build.Dir = controlplane.RepoPath()
	return build.CombinedOutput()
})

// reader follows guides in a folder and a cluster of its own.
type reader struct {
	*cluster
	texts    map[string]string
	followed map[string]bool
	folder   string
	env      []string
	lastCurl string
}

func newReader(t *testing.T, texts map[string]string) *reader {
	output, err := builtCommand()
	require.NoError(t, err, string(output))
	helm, err := helm4()
	require.NoError(t, err)

	r := &reader{cluster: newCluster(t), texts: texts, followed: map[string]bool{}, folder: t.TempDir()}
	require.NoError(t, os.Symlink(controlplane.RepoPath("config"), filepath.Join(r.folder, "config")))
	r.save(".curlrc", fmt.Sprintf("silent\nshow-error\nproxytunnel\nsuppress-connect-headers\nproxy=%s\ncacert=%s\n", r.internet.URL, r.authorityFile))
	programs := []string{controlplane.RepoPath("bin/guides"), filepath.Dir(helm), r.ControlPlane.Assets, os.Getenv("PATH")}
	r.env = []string{"HOME=" + r.folder, "KUBECONFIG=" + r.ControlPlane.Kubeconfig, "PATH=" + strings.Join(programs, ":")}
	return r
}

func (r *reader) save(name, content string) {
	require.NoError(r.T, os.WriteFile(filepath.Join(r.folder, name), []byte(content), 0o600))
}

func (r *reader) follow(page string) {
	if r.followed[page] {
		return
	}
	r.followed[page] = true
	for _, earlier := range earlierGuides(r.texts[page]) {
		r.follow(earlier)
	}
	if page == "leaving-ingress-nginx.md" {
		r.installIngressNginx()
	}
	steps := guideStep.FindAllStringSubmatch(r.texts[page], -1)
	require.NotEmpty(r.T, steps, page)
	for _, step := range steps {
		file, content, console := step[1], step[2], step[3]
		if file != "" {
			r.save(file, content)
		}
		for _, typed := range strings.Split("\n"+console, "\n$ ")[1:] {
			command, shown, _ := strings.Cut(typed, "\n")
			r.run(command, shown)
		}
	}
}

func (r *reader) run(command, shown string) {
	if strings.HasPrefix(command, "curl") {
		r.lastCurl = command
	}
	try := func() error {
		r.step()
		return r.try(command, shown)
	}
	if onlyReads.MatchString(command) {
		r.Await(command, try)
	} else {
		require.NoError(r.T, try(), command)
	}
}

// try runs a command once. In what the guide shows, three dots stand for any text, and no output for any.
func (r *reader) try(command, shown string) error {
	assigned := assignment.FindString(command)
	switch {
	case assigned != "":
		command += "; echo $" + strings.TrimSuffix(assigned, "=")
	case strings.HasPrefix(command, "kubectl wait"):
		// The cluster takes its steps between commands.
		command += " --timeout=0"
	case strings.HasPrefix(command, "signalbox tail"):
		// It runs until it is interrupted, and needs requests to show.
		command = fmt.Sprintf("%s > tailed & until test -s tailed; do %s > /dev/null; done; kill $!; head -1 tailed", command, r.lastCurl)
	}
	ctx, cancel := context.WithTimeout(r.T.Context(), time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-eo", "pipefail", "-c", command)
	shell.Dir, shell.Env = r.folder, r.env
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	var messages strings.Builder
	shell.Stderr = &messages
	output, err := shell.Output()
	if err != nil {
		return fmt.Errorf("%w: %s%s", err, output, messages.String())
	}
	printed := strings.TrimSpace(strings.ReplaceAll(string(output), "\r", ""))
	if assigned != "" {
		r.env = append(r.env, assigned+printed)
	}
	pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(shown)), `\.\.\.`, ".*")
	if pattern != "" && !regexp.MustCompile("(?s)^"+pattern+"$").MatchString(printed) {
		return fmt.Errorf("it printed:\n%s\n%s", printed, messages.String())
	}
	return nil
}
