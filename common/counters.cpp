#include "common/counters.h"

#include <cctype>
#include <string>

#include "common/text.h"

namespace culprit {
namespace {

// SymbolErrorCounter, symbol_error and "Symbol Errors" all become "symbolerror".
std::string counter_stem(std::string_view name) {
  std::string stem;
  for (const unsigned char c : name) {
    if (std::isalpha(c) != 0) stem += static_cast<char>(std::tolower(c));
  }
  for (const std::string_view ending : {"counter", "phy", "nic", "s"}) {
    if (stem.ends_with(ending)) stem.resize(stem.size() - ending.size());
  }
  return stem.starts_with("port") ? stem.substr(4) : stem;
}

CounterKind kind_of_pause_counter(std::string_view stem) {
  const auto has = [&](std::string_view part) { return stem.find(part) != std::string_view::npos; };
  if (!has("pause") && !has("xoff") && !has("pfc")) return CounterKind::none;
  if (has("transition") || has("xon") || has("event")) return CounterKind::none;
  if (has("duration")) return CounterKind::pause_time;
  if (has("rx")) return CounterKind::pause_received;
  return has("tx") ? CounterKind::pause_sent : CounterKind::none;
}

}  // namespace

CounterKind kind_of_counter(std::string_view name) {
  const std::string stem = counter_stem(name);
  if (is_one_of(stem, {"symbolerror", "rcverror", "linkerrorrecovery", "linkrecover",
                       "locallinkintegrityerror", "linkintegrityerror", "excbufoverrunerror",
                       "excessivebufferoverrunerror", "rcvremotephysicalerror",
                       "rcvremotephyserror", "rxcrcerror", "rxsymbolerr", "rxpcssymbolerr",
                       "rxfcserror", "rxfcserrframe", "rxframeerror", "rxicrcencapsulated",
                       "effectivephysicalerror", "rxfecuncorrectableblock"})) {
    return CounterKind::link_error;
  }
  if (is_one_of(stem, {"linkdowned", "linkdown", "linkdownevent", "carrierdowncount"})) {
    return CounterKind::link_down;
  }
  if (stem.ends_with("pcisignalintegrity")) return CounterKind::slot_error;
  if (is_one_of(stem, {"npecnmarkedrocepacket", "npcnpsent", "rpcnphandled", "rpcnpignored",
                       "rxecnmark", "rxpriomarked", "rxcnppkt", "txcnppkt"})) {
    return CounterKind::congestion_mark;
  }
  if (is_one_of(stem, {"xmitdiscard", "xmtdiscard", "rxdiscard", "txdiscard", "rxpriodiscard",
                       "rxpriobufdiscard", "rxpriocongdiscard", "localacktimeouterr",
                       "packetseqerr", "impliednakseqerr", "outofsequence", "roceadpretran"})) {
    return CounterKind::loss;
  }
  if (stem == "xmitdata") return CounterKind::words_sent;
  if (stem == "txbyte") return CounterKind::bytes_sent;
  return kind_of_pause_counter(stem);
}

}  // namespace culprit
