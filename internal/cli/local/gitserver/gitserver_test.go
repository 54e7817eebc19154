package gitserver

import (
	"net/http/httptest"
	"strings"
	"testing"
)

func TestServesFetchesToWhoeverHasThePassword(t *testing.T) {
	t.Setenv("GIT_TERMINAL_PROMPT", "0")
	ctx, origin, clone := t.Context(), t.TempDir(), t.TempDir()
	commit, err := Create(ctx, origin, map[string]string{"dir/hello.txt": "hi"})
	if err != nil {
		t.Fatal(err)
	}
	handler, err := New(ctx, origin+"/dir")
	if err != nil {
		t.Fatal(err)
	}
	handler.Username, handler.Password = "user", "secret"
	server := httptest.NewServer(handler)
	defer server.Close()
	as := func(credentials string) string {
		return strings.Replace(server.URL, "//", "//"+credentials+"@", 1) + "/repo.git"
	}

	if _, err := Git(ctx, clone, "ls-remote", as("user:wrong")); err == nil {
		t.Error("a wrong password was accepted")
	}
	if _, err := Git(ctx, clone, "-c", "credential.helper=", "clone", as("user:secret"), "."); err != nil {
		t.Fatal(err)
	}
	if got, err := Git(ctx, clone, "show", commit+":dir/hello.txt"); got != "hi" {
		t.Errorf("cloned file = %q, %v", got, err)
	}
	if _, err := Git(ctx, clone, "push", "origin", "HEAD:other"); err == nil || !strings.Contains(err.Error(), "403") {
		t.Errorf("push: error = %v, want a 403", err)
	}
}
