#pragma once

#include <functional>

#include "record/session/target/target.h"

namespace bt::record {

// `record --twice`: runs the command natively under `sample`, and then under the translator, into
// one recording. Returns the command's status.
int record_twice(const RecordOptions& options,
                 const std::function<void(const RecordOptions&, Target&)>& sample);

}  // namespace bt::record
