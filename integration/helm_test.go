package integration

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

func TestHelmInstallRunsAJobThroughAnUpgrade(t *testing.T) {
	w := newWorld(t)
	w.must(w.k8s.CoreV1().Secrets(w.namespace).Delete(t.Context(), "buildkite-agent-token", metav1.DeleteOptions{})) // a copy of the token
	w.contains("the notes", w.helm("install", chart, w.account(), w.controllerImage(), setOwnRepositories), "-l app=ci-slipway")
	wait, open := w.latch()
	running := w.step(wait+"; cat hello.txt", "")
	w.awaitState(running, standin.Running)
	w.awaitRollout()
	stacks := w.buildkite.Stacks()

	w.helm("upgrade", chart, "--reuse-values", "--set=config.job-prefix=Not_Valid")
	w.awaitController("invalid config")
	if answer, ok := w.ask("doctor", "-n", w.namespace); ok || !strings.Contains(answer, "job-prefix") {
		t.Errorf("of a rollout that is stuck, doctor says:\n%s", answer)
	}
	w.awaitJob(w.passes(w.step("true", "")).UUID, batchv1.JobComplete)

	w.helm("upgrade", chart, "--reuse-values", "--set=config.job-prefix=buildkite-,config.max-in-flight=7")
	w.awaitRollout()
	controller := w.awaitController("in-flight=1 max-in-flight=7")
	open()
	w.passesOnJobToken(running, greeting)
	w.passesOnce(running, w.step("true", ""))

	if now := w.buildkite.Stacks(); !slices.Equal(now, stacks) {
		t.Errorf("the stack was %v, and is %v after the upgrade", stacks, now)
	}
	if calls := w.buildkite.Calls(standin.StackDeregister); calls > 0 {
		t.Errorf("the rollout deregistered the stack %d times", calls)
	}
	w.eventually("the Job has its TTL", func() bool { return w.jobsOf(running)[0].Spec.TTLSecondsAfterFinished != nil })
	w.contains("the metrics", w.get("http://"+net.JoinHostPort(controller.Status.PodIP, "9216")+"/metrics"), "\nslipway_leader 1\n")

	w.awaitAnswer([]string{"status", "-n", w.namespace}, "of 7 in flight", controller.Name)
	if answer, ok := w.ask("doctor", "-n", w.namespace); !ok || strings.Contains(answer, "note ") {
		t.Errorf("of a sound release, doctor says:\n%s", answer)
	}
}

func TestHelmWithoutElectionNeverRunsTwoControllers(t *testing.T) {
	w := newWorld(t)
	w.forbidTwoControllers()
	w.helm("install", chart, w.account(), w.controllerImage(), "--set=replicas=1")
	w.awaitController("msg=Started")
	w.helm("upgrade", chart, "--reuse-values", "--set=config.leader-election=false,config.max-in-flight=7")
	w.awaitController("max-in-flight=7")
}

func TestHelmRotatesATokenInPlace(t *testing.T) {
	w := newWorld(t)
	w.helm("install", chart, w.account(), w.controllerImage(), "--set=replicas=1")
	before := w.awaitController("msg=Started")

	const rotated = "bkct_rotated"
	w.rotate("Token", standin.DefaultAgentToken, rotated)
	w.helm("upgrade", chart, "--reuse-values", "--set=agentToken="+rotated)
	// Any change to a pod has the kubelet refresh its mounts, which it otherwise does once a minute.
	w.run("", w.tool(tool.Kubectl), "--kubeconfig", w.cluster.Kubeconfig, "-n", w.namespace, "annotate", "pod", before.Name, "touched=yes")
	w.passes(w.step("true", ""))

	if after := w.awaitController("Using a new token"); after.UID != before.UID || after.Status.ContainerStatuses[0].RestartCount > 0 {
		t.Errorf("the controller was restarted: %s, then %s", before.Name, after.Name)
	}

	w.helm("uninstall")
	w.eventually("the stack is deregistered", func() bool { return len(w.buildkite.Stacks()) == 0 })
}

func TestHelmRestrictedControllerWithJobsElsewhere(t *testing.T) {
	for name, values := range map[string]string{
		"the chart's Secret": "",
		"the user's Secret":  "agentToken: unused\nconfig: {agent-token-secret: buildkite-agent-token}",
	} {
		t.Run(name, func(t *testing.T) {
			jobs := newWorld(t)
			home := *jobs
			home.createNamespace()
			home.enforcePodSecurity("restricted")
			_, err := jobs.k8s.CoreV1().PodTemplates(jobs.namespace).Create(t.Context(), &corev1.PodTemplate{
				Name:     "small",
				Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: image.BusyBox}}}},
			}, metav1.CreateOptions{})
			jobs.must(err)

			home.helm("install", chart, home.controllerImage(), home.values("agentToken: "+standin.DefaultAgentToken), home.values(values),
				"--set=config.namespace="+jobs.namespace+",config.agent-config.endpoint="+jobs.url+"/v3")
			jobs.passesOnJobToken(jobs.step("cat hello.txt", "podTemplate: small"), greeting)
		})
	}
}

func TestHelmProxyAndPrivateCA(t *testing.T) {
	w := newWorld(t)
	const host = "buildkite.invalid"
	proxy, ca := w.serveBehindProxy(host)
	_, err := w.k8s.CoreV1().ConfigMaps(w.namespace).Create(t.Context(),
		&corev1.ConfigMap{Name: "corporate-ca", Data: map[string]string{"ca.crt": ca}}, metav1.CreateOptions{})
	w.must(err)

	_, documented, _ := strings.Cut(w.read("../docs/operators/install.md"), "```yaml\n")
	documented, _, _ = strings.Cut(documented, "```")
	w.helm("install", chart, w.controllerImage(), w.values(strings.ReplaceAll(documented, "http://proxy.example.com:3128", proxy)),
		fmt.Sprintf("--set=agentToken=%s,config.agent-config.endpoint=https://%s/v3,privateCA.configMap=", standin.DefaultAgentToken, host))
	w.awaitController("certificate signed by unknown authority")

	w.helm("upgrade", chart, "--reuse-values", "--set=privateCA.configMap=corporate-ca")
	w.passes(w.step("buildkite-agent meta-data set via proxy && cat hello.txt", ""), greeting)
}

// serveBehindProxy serves Buildkite under a private CA, at a host that only the proxy can reach.
func (w *world) serveBehindProxy(host string) (proxyURL, caPEM string) {
	chain, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	w.must(err)
	pair, err := tls.X509KeyPair(chain, key)
	w.must(err)
	origin := httptest.NewUnstartedServer(w.buildkite)
	origin.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	origin.StartTLS()
	w.Cleanup(origin.Close)

	return w.serve(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != host+":443" {
			w.Errorf("the proxy was asked for %s %s", r.Method, r.Host)
			rw.WriteHeader(http.StatusForbidden)
			return
		}
		tunnel(rw, origin.Listener.Addr().String())
	})), string(chain)
}

// tunnel answers a CONNECT request. Its client sees any failure as a broken connection.
func tunnel(rw http.ResponseWriter, address string) {
	client, _, err := http.NewResponseController(rw).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(server, client) }()
	_, _ = io.Copy(client, server)
}
