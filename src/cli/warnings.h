#pragma once

#include "analysis/stack_frames.h"
#include "profile/recording.h"

// What a command says on standard error after its output.
namespace bt::cli {

// Damage and losses. Throws Error instead if damage left no sample to show.
void warn_of_losses(const profile::Recording& recording);

// Gives the cause wherever over 1% of the samples have no name, or DWARF was unusable.
void warn_of_unknowns(const profile::Profile& profile);

// For --mine: how many samples have no frame in the user's code.
void warn_of_samples_not_mine(const profile::Profile& profile, const analysis::IsMine& is_mine);

}  // namespace bt::cli
