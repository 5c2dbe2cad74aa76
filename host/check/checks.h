// The checks that run a plugin's code. Each may also throw an Error, which is a failure.
#pragma once

#include <opdock/op.h>

#include "check/check.h"
#include "check/samples.h"
#include "registry/compatibility.h"

namespace opdock::check {

Verdict check_documentation(const PluginSchema& plugin);
Verdict check_completeness(const PluginSchema& plugin);

Verdict check_examples(const Op& op);
Verdict check_shapes(const Op& op);
Verdict check_memory(const Op& op);
/// For an op that has a batch table.
Verdict check_batch(const Op& op);
// These five cover the op's gradient op too.
Verdict check_gradients(const Op& op);
Verdict check_agreement(const Op& op);
Verdict check_repeatability(const Op& op);
Verdict check_concurrency(const Op& op);
Verdict check_extremes(const Op& op);

/// With the outputs' types compared on random samples too.
SchemaChanges schema_changes(const std::vector<Op>& earlier, const std::vector<Op>& later);
Verdict check_schema_changes(const PluginSchema& earlier, const PluginSchema& later, const SchemaChanges& changes);
Verdict check_version(const PluginSchema& earlier, const PluginSchema& later, const SchemaChanges& changes);
Verdict compare_results(const Op& earlier, const Op& later);
Verdict compare_speed(const Op& earlier, const Op& later);

/// Fails with what `find` first finds, followed by the remedy. With no sample at all, it is skipped.
Verdict on_each_sample(const std::vector<Sample>& samples, std::string_view remedy,
                       const std::function<std::string(const Sample&)>& find);

}  // namespace opdock::check
