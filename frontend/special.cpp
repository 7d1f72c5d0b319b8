#include "frontend/special.h"

namespace vgpu::ptx {
namespace {

std::vector<SpecialName> listSpecialNames() {
  using enum Special;
  std::vector<SpecialName> names = {
      {"%tid", Tid},
      {"%ntid", Ntid},
      {"%ctaid", Ctaid},
      {"%nctaid", Nctaid},
      {"%clusterid", Clusterid},
      {"%nclusterid", Nclusterid},
      {"%cluster_ctaid", ClusterCtaid},
      {"%cluster_nctaid", ClusterNctaid},
      {"%laneid", Laneid},
      {"%warpid", Warpid},
      {"%nwarpid", Nwarpid},
      {"%smid", Smid},
      {"%nsmid", Nsmid},
      {"%gridid", Gridid, Type::U64},
      {"%is_explicit_cluster", IsExplicitCluster, Type::Pred},
      {"%cluster_ctarank", ClusterCtarank},
      {"%cluster_nctarank", ClusterNctarank},
      {"%lanemask_eq", LanemaskEq},
      {"%lanemask_le", LanemaskLe},
      {"%lanemask_lt", LanemaskLt},
      {"%lanemask_ge", LanemaskGe},
      {"%lanemask_gt", LanemaskGt},
      {"%clock", Clock},
      {"%clock_hi", ClockHi},
      {"%clock64", Clock64, Type::U64},
      {"%globaltimer", Globaltimer, Type::U64},
      {"%globaltimer_lo", GlobaltimerLo},
      {"%globaltimer_hi", GlobaltimerHi},
      {"%total_smem_size", TotalSmemSize},
      {"%aggr_smem_size", AggrSmemSize},
      {"%dynamic_smem_size", DynamicSmemSize},
      {"%reserved_smem_offset_begin", ReservedSmemOffsetBegin},
      {"%reserved_smem_offset_end", ReservedSmemOffsetEnd},
      {"%reserved_smem_offset_cap", ReservedSmemOffsetCap},
      {"%current_graph_exec", CurrentGraphExec, Type::U64},
  };
  const auto addNumbered = [&](const std::string& stem, const std::string& suffix, Special special,
                               Type type, uint32_t count) {
    for (uint32_t number = 0; number < count; ++number)
      names.push_back({stem + std::to_string(number) + suffix, special, type, number});
  };
  addNumbered("%envreg", "", Envreg, Type::B32, 32);
  addNumbered("%pm", "", Pm, Type::U32, 8);
  addNumbered("%pm", "_64", Pm, Type::U64, 8);
  addNumbered("%reserved_smem_offset_", "", ReservedSmemOffset, Type::B32, 2);
  return names;
}

} // namespace

const std::vector<SpecialName>& specialNames() {
  // Never destroyed: a host may exit while another thread still reads a function.
  static const auto* const names = new std::vector(listSpecialNames());
  return *names;
}

} // namespace vgpu::ptx
