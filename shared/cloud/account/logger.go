package account

import (
	"context"

	"github.com/aws/smithy-go/logging"
	"github.com/rs/zerolog"
)

// sdkLogger sends the SDK's lines to the logger of the call's context. By default the SDK writes them all to standard error.
type sdkLogger struct{ log *zerolog.Logger }

// WithContext implements logging.ContextLogger.
func (sdkLogger) WithContext(ctx context.Context) logging.Logger { return sdkLogger{zerolog.Ctx(ctx)} }

// Logf implements logging.Logger.
func (l sdkLogger) Logf(class logging.Classification, format string, args ...any) {
	level := zerolog.DebugLevel
	if class == logging.Warn {
		level = zerolog.WarnLevel
	}
	l.log.WithLevel(level).Str("source", "aws-sdk").Msgf(format, args...)
}
