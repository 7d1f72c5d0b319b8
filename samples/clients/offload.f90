! A data region, teams and a reduction. -fopenmp reads one set of directives, -fopenacc the other.
program offload
  implicit none
  integer, parameter :: n = 10000
  real(8) :: roots(n), total
  integer :: i

  total = 0
  !$omp target data map(from: roots)
  !$acc data copyout(roots)

  !$omp target teams distribute parallel do num_teams(4)
  !$acc parallel loop
  do i = 1, n
    roots(i) = sqrt(real(i, 8))
  end do

  !$omp target teams distribute parallel do num_teams(4) reduction(+: total) map(total)
  !$acc parallel loop reduction(+: total)
  do i = 1, n
    total = total + roots(i)**2
  end do

  !$acc end data
  !$omp end target data

  if (roots(81) /= 9 .or. abs(total - n * (n + 1) / 2) > 1e-3) error stop "wrong result"
  print "(a)", "ok"
end program
