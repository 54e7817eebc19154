package redact

// Error returns err without the values that it may quote from a Kubernetes object. It still wraps err.
func Error(err error, object any) error {
	return maskedError{err, Refusal(err.Error(), Literals(object))}
}

type maskedError struct {
	cause error
	text  string
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }
