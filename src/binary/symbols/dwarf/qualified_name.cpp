// Spells C++ names from debug entries the way that the demangler spells them from symbols.
#include <dwarf.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "binary/symbols/demangle.h"
#include "binary/symbols/dwarf/function.h"

namespace bt::symbols::dwarf {
namespace {

using enum Attribute;

constexpr int kMaxSteps = 20000;
constexpr int kMaxDepth = 100;

bool is_class(u16 tag) {
  return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

// GCC's spellings of the built-in types, longest first, and the demangler's.
std::string with_short_type_names(std::string_view text) {
  static constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {
      {"long long unsigned int", "unsigned long long"},
      {"long long int", "long long"},
      {"long unsigned int", "unsigned long"},
      {"short unsigned int", "unsigned short"},
      {"long int", "long"},
      {"short int", "short"},
      {"__int128 unsigned", "unsigned __int128"}};
  std::string result(text);
  for (const auto& [from, to] : kSpellings)
    for (size_t at = 0; (at = result.find(from, at)) != std::string::npos; at += to.size())
      result.replace(at, from.size(), to);
  return result;
}

// Where a name's template arguments start, or npos.
size_t template_start(std::string_view name) {
  if (!name.ends_with('>') || name.ends_with("operator->") || name.ends_with("<=>"))
    return std::string_view::npos;
  int depth = 0;
  for (size_t at = name.size(); at-- > 1;) {
    depth += (name[at] == '>') - (name[at] == '<');
    if (depth == 0) return at;
  }
  return std::string_view::npos;
}

size_t count_arguments(std::string_view arguments) {
  size_t count = 1;
  int depth = 0;
  for (const char c : arguments) {
    depth += (c == '<' || c == '(') - (c == '>' || c == ')');
    count += c == ',' && depth == 1;
  }
  return count;
}

// Nothing unless the type is a lambda's.
DieRef call_operator_of_closure(const Die& type) {
  DieRef found;
  const std::string_view name = type.text(kName);
  if (!is_class(type.tag()) || !(name.empty() || name.starts_with("<lambda"))) return found;
  type.for_each_child([&](const Die& member) {
    if (!found && member.tag() == DW_TAG_subprogram && member.text(kName).starts_with("operator()"))
      found = member.ref();
  });
  return found;
}

bool describes_types(const Die& function) {
  if (function.has(kType)) return true;
  for (Die die(Die(function.unit().root()).following()); die.tag(); die = Die(die.next_sibling()))
    if (die.tag() == DW_TAG_base_type || die.tag() == DW_TAG_imported_unit || is_class(die.tag()))
      return true;
  return false;
}

class Speller {
 public:
  std::string function(const Function& described, bool with_return_type) {
    const Step step(*this);
    if (is_mangled(described.linkage_name)) return demangle(described.linkage_name);
    const Die die(described.declaration);
    const std::string prefix = scope_of(die);
    const bool has_c_linkage = prefix.empty() && die.number(kExternal) &&
                               template_start(described.name) == std::string_view::npos;
    if (has_c_linkage || (prefix.empty() && !describes_types(die)))
      return std::string(described.name);

    std::string name = prefix + with_arguments(die, described.name) + parameters(die);
    if (is_const_method(die)) name += " const";
    const size_t arguments = template_start(described.name);
    const bool is_template = arguments != std::string_view::npos;
    if (with_return_type && is_template &&
        !is_constructor(die, described.name.substr(0, arguments)))
      name = type(die.reference(kType), "") + " " + name;
    return name;
  }

 private:
  // Entries can refer to each other in circles, or so that the text doubles at each step.
  struct Step {
    explicit Step(Speller& speller) : depth(speller.depth_) {
      if (++speller.steps_ > kMaxSteps || depth >= kMaxDepth) fail("a name is too complex");
      ++depth;
    }
    ~Step() { --depth; }
    int& depth;
  };

  static bool is_constructor(const Die& method, std::string_view name) {
    const std::vector<DieRef> path = method.unit().ancestors(method.ref().offset);
    if (path.empty()) return false;
    const std::string_view owner = Die(path.back()).text(kName);
    return owner.substr(0, owner.find('<')) == name;
  }

  static DieRef enclosing_scope(const Die& die) {
    std::vector<DieRef> path = die.unit().ancestors(die.ref().offset);
    while (!path.empty() && Die(path.back()).tag() == DW_TAG_lexical_block) path.pop_back();
    return path.empty() ? DieRef() : path.back();
  }

  // Ends in "::" unless it is empty.
  std::string scope_of(const Die& die) {
    const DieRef where = enclosing_scope(die);
    if (!where) return "";
    const Die scope(where);
    if (scope.tag() == DW_TAG_subprogram || scope.tag() == DW_TAG_inlined_subroutine)
      return function(Function::of(scope), false) + "::";
    return named(scope) + "::";
  }

  // A namespace, a class or an enumeration.
  std::string named(const Die& die) {
    const Step step(*this);
    if (const DieRef declaration = die.reference(kSpecification)) return named(Die(declaration));
    const std::string prefix = scope_of(die);
    if (const DieRef call = call_operator_of_closure(die))
      return fmt::format("{}{{lambda{}#{}}}", prefix, parameters(Die(call)), closure_number(die));
    if (die.has(kName)) return prefix + with_arguments(die, die.text(kName));
    if (die.tag() == DW_TAG_namespace) return prefix + "(anonymous namespace)";
    return fmt::format("{}{{unnamed type at line {}}}", prefix, die.number(kDeclLine));
  }

  // Lambdas are numbered through their scope, in the order of the source.
  unsigned closure_number(const Die& closure) {
    const auto position = [](const Die& type, DieRef call) {
      const Die placed = type.has(kDeclLine) ? type : Die(call);
      return std::tuple(placed.number(kDeclLine), placed.number(kDeclColumn), type.ref().offset);
    };
    const auto own = position(closure, call_operator_of_closure(closure));
    const DieRef scope = enclosing_scope(closure);
    unsigned number = 1;
    for (std::vector<DieRef> blocks{scope ? scope : closure.unit().root()}; !blocks.empty();) {
      const Step step(*this);
      const Die block(blocks.back());
      blocks.pop_back();
      block.for_each_child([&](const Die& child) {
        if (child.tag() == DW_TAG_lexical_block) blocks.push_back(child.ref());
        if (const DieRef call = call_operator_of_closure(child))
          number += position(child, call) < own;
      });
    }
    return number;
  }

  // The compiler's own text for template arguments does not tell two lambdas apart, so the
  // arguments are spelled from their entries wherever those are complete.
  std::string with_arguments(const Die& die, std::string_view name) {
    const size_t start = template_start(name);
    if (start == std::string_view::npos) return std::string(name);
    std::vector<std::string> arguments;
    if (!add_template_arguments(die, arguments) ||
        arguments.size() < count_arguments(name.substr(start)))
      return with_short_type_names(name);
    const std::string list = joined(arguments);
    return fmt::format("{}<{}{}>", name.substr(0, start), list, list.ends_with('>') ? " " : "");
  }

  bool add_template_arguments(const Die& die, std::vector<std::string>& arguments) {
    const Step step(*this);
    bool complete = true;
    die.for_each_child([&](const Die& child) {
      if (child.tag() == DW_TAG_template_type_parameter)
        arguments.push_back(type(child.reference(kType), ""));
      else if (child.tag() == DW_TAG_GNU_template_parameter_pack)
        complete &= add_template_arguments(child, arguments);
      else if (child.tag() == DW_TAG_template_value_parameter)
        complete &= add_template_value(child, arguments);
      else if (child.tag() == DW_TAG_GNU_template_template_param)
        complete = false;
    });
    return complete;
  }

  bool add_template_value(const Die& parameter, std::vector<std::string>& arguments) {
    static constexpr std::pair<std::string_view, std::string_view> kSuffixes[] = {
        {"int", ""}, {"unsigned int", "u"}, {"long", "l"}, {"unsigned long", "ul"}};
    if (!parameter.has(kConstValue)) return false;
    const std::string kind = type(unqualified(parameter.reference(kType)), "");
    const auto value = static_cast<i64>(parameter.number(kConstValue));
    const auto suffix =
        std::ranges::find(kSuffixes, kind, [](const auto& entry) { return entry.first; });
    if (kind == "bool")
      arguments.emplace_back(value ? "true" : "false");
    else if (suffix != std::end(kSuffixes))
      arguments.push_back(fmt::format("{}{}", value, suffix->second));
    else
      arguments.push_back(fmt::format("({}){}", kind, value));
    return true;
  }

  void add_parameters(const Die& die, std::vector<std::string>& types) {
    const Step step(*this);
    die.for_each_child([&](const Die& child) {
      if (child.tag() == DW_TAG_formal_parameter && !child.number(kArtificial))
        types.push_back(type(unqualified(child.reference(kType)), ""));
      if (child.tag() == DW_TAG_GNU_formal_parameter_pack) add_parameters(child, types);
      if (child.tag() == DW_TAG_unspecified_parameters) types.emplace_back("...");
    });
  }

  std::string parameters(const Die& die) {
    std::vector<std::string> types;
    add_parameters(die, types);
    return "(" + joined(types) + ")";
  }

  bool is_const_method(const Die& die) {
    DieRef object;
    die.for_each_child([&](const Die& child) {
      if (!object && child.tag() == DW_TAG_formal_parameter && child.number(kArtificial))
        object = unqualified(child.reference(kType));
    });
    if (object) object = Die(object).reference(kType);
    return object && Die(object).tag() == DW_TAG_const_type;
  }

  static bool names_unnamed_type(const Die& alias) {
    const DieRef target = alias.reference(kType);
    if (!target) return false;
    const Die die(target);
    return (is_class(die.tag()) || die.tag() == DW_TAG_enumeration_type) && !die.has(kName) &&
           !die.has(kSpecification) && !call_operator_of_closure(die);
  }

  // Without its aliases and its own const or volatile, which are no part of a signature.
  DieRef unqualified(DieRef where) {
    while (where) {
      const Step step(*this);
      const Die die(where);
      const bool is_alias = die.tag() == DW_TAG_typedef && !names_unnamed_type(die);
      if (!is_alias && die.tag() != DW_TAG_const_type && die.tag() != DW_TAG_volatile_type &&
          die.tag() != DW_TAG_restrict_type)
        break;
      where = die.reference(kType);
    }
    return where;
  }

  // `declarator` is what follows the type's name, such as " const&".
  std::string type(DieRef where, const std::string& declarator) {
    const Step step(*this);
    if (!where) return "void" + declarator;
    const Die die(where);
    const DieRef target = die.reference(kType);
    const auto grouped = [&] { return declarator.empty() ? " " : " (" + declarator + ")"; };
    switch (die.tag()) {
      case DW_TAG_pointer_type:
        return type(target, "*" + declarator);
      case DW_TAG_reference_type:
        return type(target, "&" + declarator);
      case DW_TAG_rvalue_reference_type:
        return type(target, "&&" + declarator);
      case DW_TAG_ptr_to_member_type:
        return type(target, " " + type(die.reference(kContainingType), "") + "::*" + declarator);
      case DW_TAG_const_type:
        return type(target, declarator.starts_with(" const") ? declarator : " const" + declarator);
      case DW_TAG_volatile_type:
        return type(target, " volatile" + declarator);
      case DW_TAG_restrict_type:
        return type(target, declarator);
      case DW_TAG_typedef:
        return names_unnamed_type(die) ? named(die) + declarator : type(target, declarator);
      case DW_TAG_subroutine_type:
        return type(target, "") + grouped() + parameters(die);
      case DW_TAG_array_type:
        return type(target, "") + grouped() + (declarator.empty() ? "" : " ") + bounds(die);
      case DW_TAG_base_type:
      case DW_TAG_unspecified_type:
        return with_short_type_names(die.text(kName)) + declarator;
      default:
        return named(die) + declarator;
    }
  }

  static std::string bounds(const Die& array) {
    std::string text;
    array.for_each_child([&](const Die& range) {
      text += range.has(kUpperBound) ? fmt::format("[{}]", range.number(kUpperBound) + 1) : "[]";
    });
    return text;
  }

  static std::string joined(const std::vector<std::string>& parts) {
    return fmt::to_string(fmt::join(parts, ", "));
  }

  int steps_ = 0;
  int depth_ = 0;
};

}  // namespace

bool describes_scopes(const Function& function) try {
  return describes_types(Die(function.declaration));
} catch (const Error&) {
  return false;
}

std::string qualified_name(const Function& function) {
  if (is_mangled(function.linkage_name))
    return demangle(without_clone_suffix(function.linkage_name));
  // The parts that dwz shares between units name no language.
  const Unit* unit = function.declaration.unit;
  if (!unit || !(unit->is_cxx() || (unit->language == 0 && function.used_by_cxx)))
    return std::string(function.name);
  try {
    return Speller().function(function, true);
  } catch (const Error&) {
    return std::string(function.name);
  }
}

}  // namespace bt::symbols::dwarf
