package registry

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/distribution/reference"
)

const (
	dockerHub        = "docker.io"
	maxTokenResponse = 1 << 20
)

var challengeParameter = regexp.MustCompile(`(\w+)="([^"]*)"`)

// authorize returns the Authorization header that answers the challenge in a 401 response. credentials is a Basic header, or "".
func (r Resolver) authorize(ctx context.Context, unauthorized *http.Response, named reference.Named, credentials string) (string, error) {
	scheme, list, _ := strings.Cut(unauthorized.Header.Get("WWW-Authenticate"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return credentials, nil
	}
	parameters := map[string]string{}
	for _, match := range challengeParameter.FindAllStringSubmatch(list, -1) {
		parameters[strings.ToLower(match[1])] = match[2]
	}
	registry := unauthorized.Request.URL
	realm, err := url.Parse(parameters["realm"])
	if err != nil || (realm.Scheme != "https" && (realm.Scheme != registry.Scheme || realm.Host != registry.Host)) {
		return "", fmt.Errorf("the token realm of %s is neither an https URL nor on that host", registry.Host)
	}
	query := realm.Query()
	query.Set("service", parameters["service"])
	query.Set("scope", cmp.Or(parameters["scope"], "repository:"+reference.Path(named)+":pull"))
	realm.RawQuery = query.Encode()

	response, err := r.sendRequest(ctx, http.MethodGet, realm, "application/json", credentials)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var body struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
	}
	if response.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(response.Body, maxTokenResponse)).Decode(&body) != nil {
		return "", fmt.Errorf("%s returned status %d and no token", realm.Host, response.StatusCode)
	}
	return "Bearer " + cmp.Or(body.Token, body.AccessToken), nil
}

type dockerAuths map[string]struct{ Auth, Username, Password string }

// findCredentials returns the Basic Authorization header of the most specific entry in pullSecrets that matches named, or "".
func findCredentials(pullSecrets [][]byte, named reference.Named) (header string) {
	var longestMatch int
	for _, document := range pullSecrets {
		var config struct{ Auths dockerAuths }
		if json.Unmarshal(document, &config) != nil || config.Auths == nil {
			_ = json.Unmarshal(document, &config.Auths) // the .dockercfg format; an invalid document has no entries
		}
		for key, entry := range config.Auths {
			if pattern := normalizeAuthKey(key); len(pattern) > longestMatch && matchesImage(pattern, named) {
				longestMatch = len(pattern)
				header = "Basic " + cmp.Or(entry.Auth, base64.StdEncoding.EncodeToString([]byte(entry.Username+":"+entry.Password)))
			}
		}
	}
	return header
}

// normalizeAuthKey converts a key such as https://index.docker.io/v1/ to HOST or HOST/PATH.
func normalizeAuthKey(key string) string {
	host, prefix, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://"), "/")
	if host == "index.docker.io" {
		host = dockerHub
	}
	if version := path.Clean(prefix); version == "v1" || version == "v2" {
		prefix = ""
	}
	return path.Join(host, prefix)
}

// matchesImage lets * stand for part of one label of the host, as the kubelet does.
func matchesImage(pattern string, named reference.Named) bool {
	host, prefix, _ := strings.Cut(pattern, "/")
	matchesHost, _ := path.Match(strings.ReplaceAll(host, ".", "/"), strings.ReplaceAll(reference.Domain(named), ".", "/"))
	return matchesHost && strings.HasPrefix(reference.Path(named), prefix)
}
