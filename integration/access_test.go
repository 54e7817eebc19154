package integration

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/status"
)

// user returns the kubeconfig of someone new, who has these rights in the namespace and none outside it.
func (w *world) user(rules ...rbacv1.PolicyRule) (kubeconfig string) {
	accounts, create := w.k8s.CoreV1().ServiceAccounts(w.namespace), metav1.CreateOptions{}
	account, err := accounts.Create(w.Context(), &corev1.ServiceAccount{GenerateName: "user-"}, create)
	w.must(err)
	meta := metav1.ObjectMeta{Name: account.Name}
	_, err = w.k8s.RbacV1().Roles(w.namespace).Create(w.Context(), &rbacv1.Role{ObjectMeta: meta, Rules: rules}, create)
	w.must(err)
	_, err = w.k8s.RbacV1().RoleBindings(w.namespace).Create(w.Context(), &rbacv1.RoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: account.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: account.Name}},
	}, create)
	w.must(err)
	token, err := accounts.CreateToken(w.Context(), account.Name, &authenticationv1.TokenRequest{}, create)
	w.must(err)

	config, err := clientcmd.LoadFromFile(w.cluster.Kubeconfig)
	w.must(err)
	current := config.Contexts[config.CurrentContext]
	current.Namespace = w.namespace
	config.AuthInfos[current.AuthInfo] = &clientcmdapi.AuthInfo{Token: token.Status.Token}
	kubeconfig = filepath.Join(w.TempDir(), "kubeconfig")
	w.must(clientcmd.WriteToFile(*config, kubeconfig))
	return kubeconfig
}

// builtInRole returns the rules of one of Kubernetes' own roles.
func (w *world) builtInRole(name string) (rules []rbacv1.PolicyRule) {
	w.eventually("the role "+name+" has been aggregated", func() bool {
		role, err := w.k8s.RbacV1().ClusterRoles().Get(w.Context(), name, metav1.GetOptions{})
		w.must(err)
		rules = role.Rules
		return len(rules) > 0
	})
	return rules
}

// documentedReader is the manual's Role for reading the status, for the tests' release.
func (w *world) documentedReader() []rbacv1.PolicyRule {
	_, text, _ := strings.Cut(w.read("../docs/operators/operating.md"), "<<EOF\n")
	text, _, _ = strings.Cut(text, "EOF")
	var role rbacv1.Role
	w.must(yaml.UnmarshalStrict([]byte(strings.ReplaceAll(text, "[slipway-status]", "[ci-slipway-status]")), &role))
	return role.Rules
}

// servePageAs runs status --serve, and returns the page's URL.
func (w *world) servePageAs(kubeconfig string) string {
	port, out := w.freePort(), new(output)
	cmd := exec.CommandContext(w.Context(), slipwayBinary(), "status", "--kubeconfig", kubeconfig, "--serve", port)
	cmd.Stdout, cmd.Stderr = out, out
	w.must(cmd.Start())
	w.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	w.eventually("the page is served", func() bool { return strings.Contains(out.String(), "The status page is at") })
	return "http://127.0.0.1:" + port + "/"
}

func TestOnlyAuthorizedUsersReadTheStatus(t *testing.T) {
	const hidden = "secret-project"
	w := newWorld(t)
	w.helm("install", chart, w.account(), w.controllerImage(), "--set=config.fair-share=pipeline")
	w.awaitRollout()
	leader, standby := w.awaitController("msg=Started").Status.PodIP, w.awaitController("Standing by").Status.PodIP
	other := w.queue(standin.JobSpec{Pipeline: hidden, Command: "true"})
	w.passes(other)

	rules := w.documentedReader()
	reader := w.user(rules...)
	w.awaitAnswer([]string{"why", other, "--kubeconfig", reader}, hidden)
	w.contains("the page", w.get(w.servePageAs(reader)+"?job="+other), hidden)
	for _, ip := range []string{leader, standby} {
		w.awaitAnswer([]string{"why", other, "--kubeconfig", reader, "--server", ip + ":8082"}, hidden)
	}

	w.awaitAnswer([]string{"why", other, "--kubeconfig", w.user(w.builtInRole("edit")...)}, hidden)
	viewer := w.user(w.builtInRole("view")...)
	answer, ok := w.ask("why", other, "--kubeconfig", viewer, "--server", leader+":8082")
	if ok || !strings.Contains(answer, "get on Lease") {
		t.Errorf("a viewer who can reach the controller reads: %s", answer)
	}
	for i, rule := range rules {
		lacking := w.user(append(rules[:i:i], rules[i+1:]...)...)
		w.eventually("a user without "+rule.Resources[0]+" is told so", func() bool {
			answer, ok := w.ask("why", other, "--kubeconfig", lacking)
			if ok || strings.Contains(answer, hidden) {
				t.Fatalf("a user without %s reads: %s", rule.Resources[0], answer)
			}
			return strings.Contains(answer, fmt.Sprintf("resource %q", rule.Resources[0]))
		})
	}

	var script strings.Builder
	for _, ip := range []string{leader, standby} {
		for _, path := range []string{"/", "/api/v1/overview", "/api/v1/failures", "/api/v1/jobs/" + other} {
			fmt.Fprintf(&script, "wget -qO- http://%s:8082%s 2>&1 || true\n", ip, path)
		}
		fmt.Fprintf(&script, "wget -qO- http://%[1]s:8081/healthz http://%[1]s:9216/metrics\n", ip)
	}
	seen := page(w.passes(w.step(script.String(), ""), `slipway_tenant_wait_seconds_count{tenant="pipeline/*"} 2`))
	if refusals := strings.Count(seen, "403 Forbidden"); refusals != 8 || strings.Contains(seen, hidden) {
		t.Errorf("a step was refused %d times of 8, and saw:\n%s", refusals, seen)
	}

	w.must(w.k8s.CoreV1().Pods(w.namespace).Delete(t.Context(), w.awaitController("msg=Started").Name, metav1.DeleteOptions{}))
	w.awaitController("msg=Started")
	var report status.Report
	w.must(json.Unmarshal([]byte(w.awaitAnswer([]string{"status", "-o", "json", "--kubeconfig", reader})), &report))
	if now := w.awaitController("msg=Started").Name; report.Overview.Leader != now {
		t.Errorf("after a failover the status is that of %s, want %s", report.Overview.Leader, now)
	}
}

func TestTheControllerGetsNoCredentialsOfAUser(t *testing.T) {
	w := newWorld(t)
	port := w.freePort()
	w.start("id: ci-slipway", "--status-port", port)
	headers := new(output)
	toController := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:" + port})
	front := w.serve(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(headers, r.Header)
		toController.ServeHTTP(rw, r)
	}))
	_, frontPort, err := net.SplitHostPort(strings.TrimPrefix(front, "http://"))
	w.must(err)
	w.standInForControllerPod(frontPort)

	reader := w.user(w.documentedReader()...)
	w.awaitAnswer([]string{"status", "--kubeconfig", reader}, "in flight")
	w.awaitAnswer([]string{"status", "--kubeconfig", reader, "--server", front}, "in flight")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, w.servePageAs(reader), nil)
	w.must(err)
	request.Header.Set("Cookie", "session=of-another-program")
	response, err := http.DefaultClient.Do(request)
	w.must(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("the page has status %d", response.StatusCode)
	}

	config, err := clientcmd.BuildConfigFromFlags("", reader)
	w.must(err)
	w.contains("the headers", headers.String(), "Slipway-Status-Key")
	for _, private := range []string{"Authorization", "Cookie", config.BearerToken} {
		if strings.Contains(headers.String(), private) {
			t.Errorf("the controller was sent %s:\n%s", private, headers)
		}
	}
}
