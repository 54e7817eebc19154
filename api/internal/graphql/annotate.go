package graphql

import (
	"context"
	"errors"
)

// ErrNoToken means that there is no API token to call with.
var ErrNoToken = errors.New("there is no API token")

// Annotation is Markdown on a job's page.
type Annotation struct {
	Context, Body string
	IsWarning     bool
}

// Annotate needs only the API token, so it also works on a back end that was never opened.
func (b *Backend) Annotate(ctx context.Context, uuid string, a Annotation) error {
	if b.cfg.Token() == "" {
		return ErrNoToken
	}
	job, err := b.readEnding(ctx, uuid, background)
	if err != nil {
		return err
	}
	if job.ID == "" {
		return errors.New("the API token does not see the job")
	}
	style := AnnotationStyleInfo
	if a.IsWarning {
		style = AnnotationStyleWarning
	}
	_, err = annotateJob(ctx, b.spending(2, background), job.ID, a.Context, a.Body, style)
	return err
}
