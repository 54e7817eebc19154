package kube

import (
	"crypto/rand"
	"net"
	"os"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// Files in the cluster's directory.
const (
	// Kubeconfig is an administrator's, which the daemons use too.
	Kubeconfig = "kubeconfig"

	servingCert       = "serving.crt"
	servingKey        = "serving.key"
	serviceAccountKey = "service-account.key"
	tokenFile         = "tokens.csv"
)

func (c *Cluster) writeCredentials(api Endpoint) error {
	chain, key, err := cert.GenerateSelfSignedCertKey(api.IP, []net.IP{net.ParseIP(apiServiceIP)},
		[]string{"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"})
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	token := rand.Text()
	for name, content := range map[string][]byte{
		servingCert:       chain,
		servingKey:        key,
		serviceAccountKey: signingKey,
		tokenFile:         []byte(token + ",admin,admin,system:masters\n"),
	} {
		if err := os.WriteFile(c.path(name), content, 0o600); err != nil {
			return err
		}
	}
	const name = "sandbox"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: api.url(), CertificateAuthorityData: chain}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, c.path(Kubeconfig))
}
